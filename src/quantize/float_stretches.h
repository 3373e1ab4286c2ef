// The last resort: where 16 bits are too few, some nodes stay in float32.
#pragma once

#include "quantize/search.h"

namespace staffa {

// Nodes that are next to each other, and the groups that keep them in float32.
struct FloatStretch {
  std::set<size_t> nodes;
  std::vector<Part> groups;
};

std::vector<FloatStretch> find_stretches(const Candidate& candidate, const Precisions& precisions);

struct FloatChoice {
  Trial trial;
  // For each group that became float32, the run that shows why: its stretch has 16 bits, and the rest are as
  // in `trial`.
  std::map<Part, Noises> without;
};

// Takes as few of `groups` out of `wide` as meet the targets. Fails, with the cause, if that would be most of
// the model's work.
FloatChoice keep_in_float(const Search& search, const Trial& wide, const std::vector<Part>& groups);

}  // namespace staffa
