// Converts elements from one type to another, as ONNX's Cast does.
#pragma once

#include "base/tensor.h"

namespace staffa {

// Floats round to the nearest, or towards zero into an integer; integers wrap. NaN gives the integer 0.
void convert(Type from, const std::byte* source, Type to, std::byte* target, int64_t count);

Tensor convert(const Tensor& tensor, Type to);

}  // namespace staffa
