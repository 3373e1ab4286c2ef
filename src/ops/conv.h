// Conv(x, weights, bias?): the one operator with weights.
//
// Weights are [outputs, inputs / groups, kernel...]. Weights without kernel axes apply at every position of
// an input of any rank, which also makes Conv a fully connected layer or a scale for each channel.
//
// FixedConv(x, weights) is the same on codes.
#pragma once

#include "ops/fixed_point.h"
#include "ops/window.h"

namespace staffa {

// These two serve a Conv, and a BlockMatMul as the fully connected layer that it is. Its weights are widened
// by each call.
Value real_weights(const Graph& graph, const Node& node);
size_t bias_input(const Node& node);

struct ConvShape {
  // Also of a BlockMatMul.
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

// Weights of up to 16 bits and either sign, read as unsigned codes. It refers to the graph's constant.
// Kernels multiply bytes, so 16-bit weights have two planes: their low bytes, and their high bytes.
class WeightCodes {
 public:
  explicit WeightCodes(const Value& weights);

  int64_t planes() const { return planes_; }

  // These two are for weights of one plane.
  uint8_t code(int64_t index) const { return bytes_[index] ^ sign_flip_; }
  int32_t zero_point(int64_t output) const {
    return zero_points_[zero_points_.size() > 1 ? output : 0] + sign_flip_;
  }

  uint8_t plane_code(int64_t plane, int64_t index) const {
    return bytes_[index * planes_ + plane] ^ (sign_flip_ >> (8 * plane));
  }
  int32_t plane_zero_point(int64_t plane, int64_t output) const {
    return zero_point(output) >> (8 * plane) & 0xFF;
  }
  int32_t plane_steps(int64_t plane, int64_t output, int64_t index) const {
    return plane_code(plane, index) - plane_zero_point(plane, output);
  }

  int32_t steps(int64_t output, int64_t index) const {
    return planes_ == 1 ? code(index) - zero_point(output)
                        : plane_steps(0, output, index) + 256 * plane_steps(1, output, index);
  }
  // Over the weights of one output, of which there are `depth`.
  int64_t sum_of_steps(int64_t output, int64_t depth) const;

 private:
  std::span<const uint8_t> bytes_;
  std::span<const int32_t> zero_points_;
  int32_t planes_;
  int32_t sign_flip_;
};

struct FixedConvParameters : ConvParameters {
  std::vector<int32_t> bias;  // These two have an entry for each output channel.
  std::vector<Rescale> rescale;
  // The lowest bits that a sum loses to fit in 32: up to 8 for each of input and weights that has 16 bits.
  int32_t drop = 0;
  // Empty unless the layer has the short rescale. The other members then give the same codes as these.
  std::vector<ShortRescale> short_rescale;
  // What each channel adds before its sum loses the last 8 of `drop` bits. Only a short rescale has any.
  std::vector<int32_t> low_bias;
};

struct FixedConv {
  static FixedConv of(const Graph& graph, const Node& node);

  int32_t code(int64_t channel, int64_t sum) const {
    if (!low_bias.empty()) sum += low_bias[channel] << (drop - 8);
    return output.code(rescale[channel](static_cast<int32_t>(bias[channel] + (sum >> drop))));
  }
  // With the short rescale, the low bytes of wide codes are not multiplied by those of wide weights.
  bool skips_low_bytes() const { return is_short() && drop == 16; }
  bool is_short() const { return !short_rescale.empty(); }

  ConvShape shape;
  WeightCodes weights;
  int32_t input_zero_point;
  std::span<const int32_t> bias;
  std::span<const Rescale> rescale;
  OutputCodes output;  // With the short rescale its zero point is 0, since the bias holds the true one.
  int32_t drop;
  std::span<const ShortRescale> short_rescale;
  std::span<const int32_t> low_bias;
};

}  // namespace staffa
