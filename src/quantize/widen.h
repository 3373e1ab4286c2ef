// Finds the cheapest 16-bit tensors that meet the targets.
#pragma once

#include "quantize/search.h"

namespace staffa {

// Whether a trial meets its targets with so much to spare that nothing need be tried.
bool needs_no_search(const Search& search, const Trial& trial);

// Whether it has enough to spare for what other data may lose by clipping.
bool can_bear_clipping(const Search& search, const Trial& trial);

// Gives 16 bits to some of `parts`, which have 8 in `narrow` and 16 in `wide`. Where even that misses a
// target, it comes within half a decibel of it.
Trial widen(const Search& search, const Trial& narrow, const Trial& wide, const std::vector<Part>& parts);

}  // namespace staffa
