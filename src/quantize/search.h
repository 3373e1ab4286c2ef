// Finds the cheapest precisions that meet the targets.
#pragma once

#include "quantize/ranking.h"

namespace staffa {

// Some precisions, and what a run of the fixed-point model gave with them.
struct Trial {
  Precisions precisions;
  Measurement measured;
};

struct Search {
  Trial run(Precisions precisions) const;
  // By a decibel, at the output that is furthest from its target.
  bool is_clearly_better(const Trial& one, const Trial& other) const {
    return excess(one.measured.noises, targets) < 0.8 * excess(other.measured.noises, targets);
  }
  ShareMeter meter(const Noises& goal, const Measurement& measured) const {
    return {candidate, judged, goal, measured, workshop};
  }

  Candidate& candidate;
  const std::vector<Judged>& judged;
  Noises targets;
  Judge& judge;
  Workshop& workshop;
};

// Gives some of the `groups` and `layers`, which have 8 bits in `narrow`, 16. `wide` has them all so. What
// that leaves short of a target is brought within half a decibel of it.
Trial widen(const Search& search, const Trial& narrow, const Trial& wide, std::vector<Part> groups,
            std::vector<Part> layers);

// The least count up to `enough` that `suffices`, which `enough` is taken to do and none not. It stops once
// `is_close` holds for a count that is too few and one that is enough.
size_t least_that_suffices(size_t enough, const std::function<bool(size_t)>& suffices,
                           const std::function<bool(size_t, size_t)>& is_close);

}  // namespace staffa
