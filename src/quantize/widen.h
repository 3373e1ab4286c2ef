// Chooses the activations that get 16 bits, and measures the result.
#pragma once

#include "quantize/activations.h"

namespace staffa {

struct Candidate {
  const ModelFile& exact;
  const ModelFile& coded;  // Its weights are codes, and its activations have no encodings yet.
  const Activations& activations;
  const Extents& extents;
  const std::vector<Judged>& judged;
};

// Gives the leaders of the groups to widen.
std::set<ValueId> choose_widths(const Candidate& candidate, const QuantizeSettings& settings,
                                Workshop& workshop, QuantizeReport& report);

}  // namespace staffa
