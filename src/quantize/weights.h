// Rounds weights, with a scale for each output channel, so that the layer's output changes least.
#pragma once

#include "quantize/input_moments.h"
#include "quantize/statistics.h"
#include "quantize/workshop.h"

namespace staffa {

// The node itself; or for a Recurrent, the product of its weights and its hidden states.
Node as_conv(const Node& node);

// A Conv whose weights and bias are float32 constants that the quantiser may change.
bool has_open_weights(const Graph& graph, const Node& node);

// Calls `visit(output, input channel, taps)` over the weights of a Conv.
template <typename Weight>
void for_each_input_run(const Node& node, const Shape& shape, std::span<Weight> weights, const auto& visit) {
  const int64_t taps = std::ssize(weights) / (shape[0] * shape[1]);
  const int64_t group_outputs = shape[0] / node.parameters.as<ConvParameters>().groups;
  for (int64_t output = 0; output < shape[0]; ++output) {
    const int64_t first = output / group_outputs * shape[1];
    for (int64_t c = 0; c < shape[1]; ++c)
      visit(output, first + c, weights.subspan((output * shape[1] + c) * taps, taps));
  }
}

// Adds the squares of a Conv's weights to each input channel's entry.
void add_squares(const Graph& graph, const Node& node, std::vector<double>& channels);

LayerInputs empty_moments(const Graph& graph, const Extents& extents, size_t samples,
                          const QuantizeSettings& settings);

// A bias stays float32 until the activations have their encodings.
struct RoundedWeights {
  void give_to(Graph& graph, Node& node) const;

  Tensor codes;
  Encoding encoding;
  std::optional<Tensor> bias;
  // For each output, the mean over the samples of what the rounded weights give. Empty where it is unknown.
  std::vector<double> mean_sums;
};

// For a Conv whose input and weights have their encodings: gives a float32 bias codes, in steps of the sum,
// or in larger ones where those would pass 32 bits.
void encode_bias(Graph& graph, Node& node);

struct WeightRounding {
  int bits = 8;
  double input_scale;  // With 8 bits.
  const InputMoments* moments = nullptr;
  bool corrects_bias = false;
  std::span<const float> input_gains{};  // Of a scaled copy, if the layer is to read one.
  double most_mass = 1e300;              // What the sizes of one output's codes may add up to.
};

// For a Conv, ConvTranspose or Recurrent that has open weights.
RoundedWeights round_weights(const Graph& graph, const Node& node, const WeightRounding& rounding,
                             Workshop& workshop);

}  // namespace staffa
