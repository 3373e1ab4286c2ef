// BatchNorm(x, scale, bias, mean, variance), along axis 1. With constant statistics it becomes a Conv.
// LayerNorm(x, scale?, bias?), over the axes from "axis" through "last_axis". When "uncentered" it subtracts
// no mean, and is an RMS norm. Softmax(x), along "axis"; with "flatten", over that axis and all later ones
// together, as before opset 13. FixedSoftmax has the table "exp", indexed by a code's distance from the
// largest, and a "numerator".
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

AxisSplit softmax_split(const Graph& graph, const Node& node);
AxisSplit layer_norm_split(const Graph& graph, const Node& node);

// A number of steps is (exp * (numerator / the sum of exp) + 2^30) >> 31, with a division that rounds down.
struct FixedSoftmax {
  static FixedSoftmax of(const Graph& graph, const Node& node);

  AxisSplit split;
  std::span<const uint32_t> exp;
  uint64_t numerator;
  OutputCodes output;
};

constexpr float kDefaultEpsilon = 1e-5F;

}  // namespace staffa
