// Chooses every precision, and reports on the result.
#pragma once

#include "quantize/float_stretches.h"

namespace staffa {

// The float32 model that results are measured against, and its numbers for the judged tensors.
struct Reference {
  const ModelFile& file;
  Values tensors;
};

// Fails when the settings promise the target, and it is out of reach.
Precisions choose_precisions(Candidate& candidate, const std::vector<Judged>& judged,
                             const Reference& reference, const QuantizeSettings& settings, Workshop& workshop,
                             QuantizeReport& report);

}  // namespace staffa
