// Rounds weights to 8 bits for each output channel, so that the layer's output changes least.
#pragma once

#include "quantize/activations.h"
#include "quantize/input_moments.h"

namespace staffa {

// A Conv whose weights and bias are float32 constants that the quantiser may change.
bool has_open_weights(const Graph& graph, const Node& node);

// Calls `visit(output, input channel, taps)` over the weights of a Conv.
template <typename Weight>
void for_each_input_run(const Node& node, const Shape& shape, std::span<Weight> weights, const auto& visit) {
  const int64_t taps = std::ssize(weights) / (shape[0] * shape[1]);
  const int64_t group_outputs = shape[0] / node.attributes.get<int64_t>("group", 1);
  for (int64_t output = 0; output < shape[0]; ++output) {
    const int64_t first = output / group_outputs * shape[1];
    for (int64_t c = 0; c < shape[1]; ++c)
      visit(output, first + c, weights.subspan((output * shape[1] + c) * taps, taps));
  }
}

LayerInputs empty_moments(const Graph& graph, const Extents& extents, size_t samples,
                          const QuantizeSettings& settings);

// Biases stay float32 until the activations have their encodings.
void encode_weights(Graph& graph, const Activations& activations, LayerInputs inputs,
                    const QuantizeSettings& settings, Workshop& workshop);

}  // namespace staffa
