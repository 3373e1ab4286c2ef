// The two arithmetics of a convolution with constant weights, behind one interface.
#pragma once

#include "backends/cpu/kernels.h"
#include "ops/clamp.h"
#include "ops/conv.h"

namespace staffa::cpu {

struct FloatArithmetic {
  using Element = float;
  using Operand = float;
  using Sum = float;

  Operand operand(Element x) const { return x; }
  Operand weight(int64_t, int64_t index) const { return weights[index]; }

  // Turns the sums of the channels from `first` on into outputs.
  void finish(std::span<const Sum> sums, int64_t first, Element* output) const {
    const Clamp limits = clamp;
    for (size_t i = 0; i < sums.size(); ++i) output[i] = limits(sums[i] + bias[first + i]);
  }

  std::span<const float> weights;
  Floats bias;
  Clamp clamp;
};

struct FixedArithmetic {
  using Element = uint8_t;
  using Operand = int16_t;
  using Sum = int32_t;

  Operand operand(Element code) const { return static_cast<Operand>(code - conv.input_zero_point); }
  Operand weight(int64_t output, int64_t index) const {
    return static_cast<Operand>(conv.weights.steps(output, index));
  }

  void finish(std::span<const Sum> sums, int64_t first, Element* output) const {
    const OutputCodes codes = conv.output;
    const int32_t* bias = &conv.bias[first];
    const Rescale* rescale = &conv.rescale[first];
    for (size_t i = 0; i < sums.size(); ++i) output[i] = codes(rescale[i](sums[i] + bias[i]));
  }

  FixedConv conv;
};

// Calls `make(shape, arithmetic)` for a channels-last Conv or FixedConv whose weights and bias are constants.
template <typename Make>
std::optional<HostKernel> with_conv_arithmetic(const Graph& graph, const Node& node, const Make& make) {
  if (!node.attributes.flag("channels_last")) return std::nullopt;
  if (node.op == "FixedConv") {
    return make(ConvShape::of(graph, node), FixedArithmetic{FixedConv::of(graph, node)});
  }
  const Tensor* weights = graph.constant_input(node, 1);
  const Tensor* bias = graph.constant_input(node, 2);
  if (node.op != "Conv" || weights == nullptr || (node.has_input(2) && bias == nullptr)) return std::nullopt;
  const ConvShape shape = ConvShape::of(graph, node);
  return make(shape, FloatArithmetic{weights->elements<float>(),
                                     bias != nullptr ? bias->converted<float>() : Floats(shape.outputs),
                                     Clamp::of(node)});
}

}  // namespace staffa::cpu
