// Where FastRPC looks for the skel. It does the looking itself, and tells nothing, so this retraces its steps
// for messages.
#pragma once

#include <string>
#include <vector>

namespace staffa::hexagon {

constexpr int kOldestSkelLevel = 66;

// The names of those that a chip can run, newest first. One whose level is not known, 0, gets the oldest.
std::vector<std::string> skel_names(int architecture);

struct SkelSearch {
  static SkelSearch of(const std::vector<std::string>& names);

  std::vector<std::string> tried;  // Up to the one that was found.
  std::string found;
};

// A line to end a message with. It is empty on the systems that need no signature.
std::string advice_on_signing();

// Says where it looked, and what to do.
std::string advice_on_missing_skel();

}  // namespace staffa::hexagon
