// What the searches for precisions share.
#pragma once

#include "quantize/shares.h"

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

// The least count above `too_few` that `suffices`, which `enough` is taken to do. It stops once
// `is_close` holds for a count that is too few and one that is enough.
size_t least_that_suffices(size_t too_few, size_t enough, const std::function<bool(size_t)>& suffices,
                           const std::function<bool(size_t, size_t)>& is_close);

}  // namespace staffa
