#include "base/patterns.h"

#include <algorithm>
#include <cwctype>
#include <optional>
#include <string>

namespace staffa {
namespace {

// Takes a character of UTF-8 from the front of `text`. They compare in the order of their numbers.
std::string_view take_character(std::string_view& text) {
  size_t length = std::min<size_t>(text.size(), 1);
  while (length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80) ++length;
  const std::string_view character = text.substr(0, length);
  text.remove_prefix(length);
  return character;
}

bool take(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

std::string_view take_literal(std::string_view& pattern) {
  take(pattern, "\\");
  return take_character(pattern);
}

// Takes a set from the front of `pattern`, and says whether it holds `character`. None if there is no whole
// set.
std::optional<bool> take_set(std::string_view& pattern, std::string_view character) {
  std::string_view rest = pattern;
  if (!take(rest, "[")) return std::nullopt;
  const bool is_negated = take(rest, "!") || take(rest, "^");
  bool is_held = false;
  for (bool is_first = true; is_first || !take(rest, "]"); is_first = false) {
    if (rest.empty()) return std::nullopt;
    if (const size_t end = rest.find(":]", 2); rest.starts_with("[:") && end != std::string_view::npos) {
      const std::wctype_t kind = std::wctype(std::string(rest.substr(2, end - 2)).c_str());
      is_held |= character.size() == 1 && std::iswctype(static_cast<unsigned char>(character[0]), kind) != 0;
      rest.remove_prefix(end + 2);
      continue;
    }
    const std::string_view low = take_literal(rest);
    const std::string_view high = !rest.starts_with("-]") && take(rest, "-") ? take_literal(rest) : low;
    is_held |= low <= character && character <= high;
  }
  pattern = rest;
  return is_held != is_negated;
}

// Takes one item from the pattern and one character from the name, and says whether they fit.
bool take_pair(std::string_view& pattern, std::string_view& name) {
  const std::string_view character = take_character(name);
  if (take(pattern, "?")) return true;
  if (const std::optional<bool> is_held = take_set(pattern, character)) return *is_held;
  return take_literal(pattern) == character;
}

}  // namespace

bool fits_pattern(std::string_view pattern, std::string_view name) {
  // What followed the last star in each. After a mismatch, that star takes one more character.
  std::optional<std::string_view> pattern_after_star;
  std::string_view name_after_star;
  while (!name.empty()) {
    if (take(pattern, "*")) {
      pattern_after_star = pattern;
      name_after_star = name;
    } else if (!take_pair(pattern, name)) {
      if (!pattern_after_star) return false;
      take_character(name_after_star);
      pattern = *pattern_after_star;
      name = name_after_star;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace staffa
