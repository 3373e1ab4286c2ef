// Resize(x, roi?, scales?, sizes?), as in ONNX, an axis at a time. ResizeNearest is the same where it only
// picks elements. Resample(x) sets each position along an axis to a weighted sum, and FixedResample does so
// on codes.
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

struct FixedResampleParameters : ResampleParameters {
  std::vector<int16_t> shares;  // The weights, times 2^14.
  Rescale rescale;
};

}  // namespace staffa
