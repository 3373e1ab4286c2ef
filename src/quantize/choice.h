// Chooses every precision, builds the file, and reports on it.
#pragma once

#include "quantize/float_stretches.h"

namespace staffa {

// The float32 model that results are measured against, and its numbers for the judged tensors.
struct Reference {
  const ModelFile& file;
  Values tensors;
};

// Fails when the settings promise the target, and it is out of reach.
ModelFile choose_file(Candidate& candidate, const std::vector<Judged>& judged, const Reference& reference,
                      const QuantizeSettings& settings, Workshop& workshop, QuantizeReport& report);

}  // namespace staffa
