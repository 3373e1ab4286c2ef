// ReduceSum(x, axes?), ReduceMean, ReduceProd, ReduceMax and ReduceMin, and CumSum(x, axis) and CumProd.
// Floats accumulate in float64, and integers in 64 bits.
#pragma once

#include "ops/operator.h"

namespace staffa {

// For each axis of a reduction's input, whether it is folded.
std::vector<bool> reduced_axes(const Graph& graph, const Node& node);

}  // namespace staffa
