// Matches names against patterns, as a shell does.
#pragma once

#include <string_view>

namespace staffa {

// `*` is any text, `?` any one character, and `[...]` one of a set, which may have ranges, classes such as
// [:digit:], and `!` or `^` in front. `\` makes the next character stand for itself. Windows has no fnmatch.
bool fits_pattern(std::string_view pattern, std::string_view name);

}  // namespace staffa
