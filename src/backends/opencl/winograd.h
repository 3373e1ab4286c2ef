// Winograd's method for 3x3 convolutions, as three launches: a transform of the input's tiles, a matrix
// product for each position in a tile, and a transform of the products. All three work in float32.
#pragma once

#include "backends/opencl/builder.h"
#include "ops/conv.h"

namespace staffa::opencl {

struct WinogradForm;

// Null where the direct sum is better.
const WinogradForm* choose_winograd(const Builder& builder, const Node& node, const ConvShape& shape);
void launch_winograd(Builder& builder, const Node& node, const ConvShape& shape, const WinogradForm& form,
                     const Finish& finish);

}  // namespace staffa::opencl
