// Messages advise with the `staffa` command's flags. A program with other flags puts its own in their place.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace staffa::cli {

// Only the end of a line is replaced. A name or a path in a message has no line break and is followed by its
// closing quote, so an `ending` without quotes cannot lie in one.
struct Rewording {
  std::string_view ending;
  std::string replacement;
};

// Called once, before any message. Of those that fit a line, the first is used.
void set_rewordings(std::vector<Rewording> rewordings);
std::string reworded(std::string_view message);

}  // namespace staffa::cli
