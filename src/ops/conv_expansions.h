// Convolutions that are written as the one- or two-dimensional Conv, and so share its fast kernels.
#pragma once

#include "ops/operator.h"

namespace staffa {

// Of a Conv with three kernel axes.
Values expand_volume_conv(Emitter& e);
// ONNX's ConvTranspose(x, weights, bias?).
Values expand_conv_transpose(Emitter& e);
// CausalConv(x, weights, bias?, past?) is ONNX's CausalConvWithState, without an activation.
Values expand_causal_conv(Emitter& e);
// IntegerConv(x, weights): both are float32 that hold integers up to 255 in size. The int32 result is exact.
Values expand_integer_conv(Emitter& e);

}  // namespace staffa
