// Conv(x, weights, bias?): the one operator with weights.
//
// Weights are [outputs, inputs / "group", kernel...]. Weights without kernel axes apply at every position of
// an input of any rank ("rank", when set, demands one), which also makes Conv a fully connected layer or a
// scale for each channel.
//
// FixedConv(x, weights) is the same on codes, with the tables "bias" and "rescale" for each output channel.
// A sum of 16-bit codes loses its "drop" lowest bits, up to 8, and then fits in 32.
#pragma once

#include "ops/fixed_point.h"
#include "ops/window.h"

namespace staffa {

struct ConvShape {
  static ConvShape of(const Graph& graph, const Node& node);

  int64_t group_inputs() const { return window.channels / groups; }
  int64_t group_outputs() const { return outputs / groups; }
  int64_t depth() const { return group_inputs() * window.taps(); }
  bool is_depthwise() const { return groups > 1 && groups == window.channels && groups == outputs; }

  // `input` counts within the output's group.
  int64_t weight_index(int64_t output, int64_t input, int64_t tap) const {
    return (output * group_inputs() + input) * window.taps() + tap;
  }

  Window window;
  int64_t outputs = 0;
  int64_t groups = 1;
};

// 8-bit weights of either sign, read as unsigned codes. It refers to the graph's constant.
class WeightCodes {
 public:
  explicit WeightCodes(const Value& weights);

  uint8_t code(int64_t index) const { return bytes_[index] ^ sign_flip_; }
  int32_t zero_point(int64_t output) const {
    return zero_points_[zero_points_.size() > 1 ? output : 0] + sign_flip_;
  }
  int32_t steps(int64_t output, int64_t index) const { return code(index) - zero_point(output); }
  // Over the weights of one output, of which there are `depth`.
  int64_t sum_of_steps(int64_t output, int64_t depth) const;

 private:
  std::span<const uint8_t> bytes_;
  std::span<const int32_t> zero_points_;
  uint8_t sign_flip_;
};

struct FixedConv {
  static FixedConv of(const Graph& graph, const Node& node);

  int32_t code(int64_t channel, int64_t sum) const {
    return output.code(rescale[channel](static_cast<int32_t>(bias[channel] + (sum >> drop))));
  }

  ConvShape shape;
  WeightCodes weights;
  int32_t input_zero_point;
  std::span<const int32_t> bias;
  std::span<const Rescale> rescale;
  OutputCodes output;
  int32_t drop;
};

}  // namespace staffa
