// Rounding an activation is not quite unbiased, least of all in a channel that uses few of its values, and
// the short rescale moves each threshold a little more. Pools average noise away, but not such an error. So
// it is measured in runs of the quantised model, and taken out of the biases of the layers that read it.
#pragma once

#include "quantize/candidate.h"

namespace staffa {

// `built` is the candidate's file, and has no scaled copies, so its nodes are the exact model's. Gives
// nothing if there are too few samples, or if the model is too large to run that often.
std::optional<ModelFile> without_mean_errors(ModelFile built, const Candidate& candidate, Workshop& workshop);

}  // namespace staffa
