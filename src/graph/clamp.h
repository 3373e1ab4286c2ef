// The limits that Clip, or an activation fused into another operator, puts on an output.
#pragma once

#include <algorithm>
#include <limits>

namespace staffa {

struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  // NaN passes through. With crossed limits the upper one wins, as in ONNX.
  float operator()(float x) const { return std::min(std::max(x, low), high); }
};

}  // namespace staffa
