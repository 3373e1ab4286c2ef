// Rewrites that change no float32 result beyond its rounding, and let more of a model run in fixed point.
#pragma once

#include "quantize/quantize.h"

namespace staffa {

// Makes the first kind of rewrite that the model has any use for. Nothing where there is none.
std::optional<Model> simplified(const Model& model, const Calibration& calibration);

}  // namespace staffa
