// Reads a number from a flag.
#pragma once

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <type_traits>

namespace staffa::cli {

// None unless all of `text` is one number that T can hold.
template <typename T>
std::optional<T> number_in(const std::string& text) {
  const char* end = text.data() + text.size();
  T number{};
  if constexpr (std::is_integral_v<T>) {
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    if (error != std::errc() || stop != end) return std::nullopt;
  } else {
    // libc++ 19, as in NDK r28, has no from_chars for these. The commands keep the C locale.
    char* stop = nullptr;
    errno = 0;
    number = static_cast<T>(std::is_same_v<T, float> ? std::strtof(text.c_str(), &stop)
                                                     : std::strtod(text.c_str(), &stop));
    if (text.empty() || errno != 0 || stop != end) return std::nullopt;
  }
  return number;
}

}  // namespace staffa::cli
