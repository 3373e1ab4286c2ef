// Puts a convolution's weights into the order and the type that its kernel reads.
#pragma once

#include "backends/opencl/tiles.h"

namespace staffa::opencl {

// Whether the kernel of this node reads these quantised weights as the bytes that they are.
bool reads_bytes(const Graph& graph, const Node& node, const Value& weights);

PanelWeights panel_weights(Builder& builder, const Node& node, const Panels& panels);
// They are [tap][channel].
TensorId depthwise_weights(Builder& builder, const Node& node, const ConvShape& shape);

}  // namespace staffa::opencl
