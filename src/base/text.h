// Builds messages from pieces, and takes lists apart.
#pragma once

#include <ostream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace staffa {

template <typename T>
void print(std::ostream& out, const T& piece) {
  out << piece;
}

// A vector prints as [1, 3, 224, 224].
template <typename T>
void print(std::ostream& out, const std::vector<T>& items) {
  out << '[';
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out << ", ";
    print(out, items[i]);
  }
  out << ']';
}

template <typename... Pieces>
std::string concat(const Pieces&... pieces) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (print(out, pieces), ...);
  return out.str();
}

// A name from a model or a user, in quotes, with control characters and broken UTF-8 written as \xNN.
std::string quote(std::string_view name);

// True when `text` is well-formed UTF-8 without a NUL, so that it survives a C string and JSON.
bool is_plain_utf8(std::string_view text);

std::string join(const std::vector<std::string>& items, std::string_view separator);

// Keeps empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

}  // namespace staffa
