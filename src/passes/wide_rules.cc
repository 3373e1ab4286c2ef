// The constants of the operators in `ops/wide.h` and `ops/curve.h`, tables apart.
#include <bit>
#include <cstdlib>

#include "base/arithmetic.h"
#include "ops/curve.h"
#include "ops/normalization.h"
#include "ops/wide.h"
#include "passes/fixed_point_rules.h"

namespace staffa {

bool lower_wide_add(const Graph& graph, Node& node) {
  // With fewer bits below a step, rounding the two terms would cost too much.
  constexpr int kLeastShift = 2;
  const auto multiplier = [&](size_t input, int shift) {
    return round_to_int(double{encoding_of(graph.input(node, input)).scale()} /
                        encoding_of(graph.output(node)).scale() *
                        power_of_two(31 - WideAdd::kInputShift + shift));
  };
  int shift = WideAdd::kInputShift;
  while (shift >= kLeastShift && std::max(multiplier(0, shift), multiplier(1, shift)) > INT32_MAX) --shift;
  if (shift < kLeastShift) return false;
  node.attributes.set("a_multiplier", multiplier(0, shift));
  node.attributes.set("b_multiplier", (node.op == "Sub" ? -1 : 1) * multiplier(1, shift));
  node.attributes.set("shift", int64_t{shift});
  node.op = "WideAdd";
  return true;
}

bool lower_channel_factors(const Graph& graph, Node& node) {
  constexpr double kLargestMultiplier = (1 << 14) - 1;  // Leaves room in 32 bits for the offset.
  const size_t side = graph.constant_input(node, 1) != nullptr ? 0 : 1;
  const Value& input = graph.input(node, side);
  const Value& output = graph.output(node);
  const std::optional<Tensor> constant = graph.real_constant(node, 1 - side);
  if (node.op != "Mul" || node.attributes.flag(kFormat1Arithmetic) || !encoding_of(input).is_wide() ||
      encoding_of(output).is_wide() || !constant || constant->count() < 2 ||
      constant->shape().back() != constant->count() || input.shape != output.shape) {
    return false;
  }
  const double steps = double{encoding_of(input).scale()} / encoding_of(output).scale();
  const auto fitting_shift = [&](float real, int most) {
    while (most >= 0 && std::abs(real * steps) * power_of_two(most) > kLargestMultiplier) --most;
    return most;
  };
  int least_shift = 15;
  for (const float real : constant->elements<float>()) least_shift = fitting_shift(real, least_shift);
  if (least_shift < 1) return false;
  std::vector<ScaleChannels::Factor> factors;
  for (const float real : constant->elements<float>()) {
    const int shift = fitting_shift(real, least_shift + ScaleChannels::kShiftSpread);
    const double exact = real * steps * power_of_two(shift);
    const int64_t multiplier = round_to_int(exact);
    // Rounding the multiplier may move a result by under half a step, up to where either range ends.
    const double reach =
        std::min<double>(UINT16_MAX, power_of_two(8 + shift) / std::max(std::abs(exact), 1.0));
    if (std::abs(static_cast<double>(multiplier) - exact) * reach > 0.45 * power_of_two(shift)) return false;
    const int64_t offset = ((int64_t{2} * encoding_of(output).zero_point() + 1) << (shift - 1)) -
                           encoding_of(input).zero_point() * multiplier;
    factors.push_back({static_cast<int32_t>(multiplier), static_cast<int32_t>(offset), shift});
  }
  node.op = "ScaleChannels";
  node.inputs = {node.inputs[side]};
  node.attributes.set("factors", Tensor::from(Type::kInt32, {constant->count(), 3}, std::move(factors)));
  node.attributes.set("least_shift", int64_t{least_shift});
  return true;
}

bool lower_wide_softmax(const Graph& graph, Node& node) {
  constexpr double kLog2OfE = 1.4426950408889634;
  constexpr double kVanishing = 31;  // After this many halvings nothing is left.
  const double steps_in_one = 1 / double{encoding_of(graph.output(node)).scale()};
  if (steps_in_one > power_of_two(22) || softmax_split(graph, node).length > WideSoftmax::kLongest)
    return false;
  const double halvings = std::min(encoding_of(graph.input(node, 0)).scale() * kLog2OfE, kVanishing);
  const int64_t furthest = std::min<int64_t>(round_to_int(kVanishing / halvings) + 1, UINT16_MAX);
  const int shift = std::countl_zero(static_cast<uint32_t>(furthest)) - 1;
  node.op = "WideSoftmax";
  node.attributes.set("furthest", furthest);
  node.attributes.set("shift", int64_t{shift});
  node.attributes.set("multiplier", round_to_int(halvings * power_of_two(16 + 31 - shift)));
  node.attributes.set("numerator", round_to_int(steps_in_one * power_of_two(28))
                                       << (3 + WideSoftmax::kFactorBits));
  return true;
}

bool lower_layer_norm(const Graph& graph, Node& node) {
  constexpr int kMostShift = 12;
  constexpr int kScaleBits = 31 - FixedLayerNorm::kNormalBits;
  const int64_t length = layer_norm_split(graph, node).length;
  const std::optional<Tensor> scale = graph.real_constant(node, 1);
  const std::optional<Tensor> bias = graph.real_constant(node, 2);
  if (length > FixedLayerNorm::kLongest || node.has_input(1) != scale.has_value() ||
      node.has_input(2) != bias.has_value()) {
    return false;
  }
  const Floats real_scales = scale ? scale->converted<float>() : Floats(length, 1);
  const Floats real_biases = bias ? bias->converted<float>() : Floats(length);
  const double output_step = encoding_of(graph.output(node)).scale();
  // A scale may fill 31 bits, and a bias 30.
  double largest = 0;
  for (int64_t i = 0; i < length; ++i) {
    largest = std::max({largest, std::abs(real_scales[i] / output_step) * power_of_two(kScaleBits),
                        std::abs(real_biases[i] / output_step) * 2});
  }
  int shift = kMostShift;
  while (shift > 0 && largest * power_of_two(shift) >= INT32_MAX) --shift;
  if (shift == 0) return false;
  std::vector<int32_t> scales(length);
  std::vector<int32_t> biases(length);
  for (int64_t i = 0; i < length; ++i) {
    scales[i] =
        static_cast<int32_t>(round_to_int(real_scales[i] / output_step * power_of_two(kScaleBits + shift)));
    biases[i] =
        static_cast<int32_t>(round_to_int((real_biases[i] / output_step + 0.5) * power_of_two(shift)));
  }
  const double unit = encoding_of(graph.input(node, 0)).scale() / static_cast<double>(length);
  const double epsilon = node.attributes.get<float>("epsilon", kDefaultEpsilon) / (unit * unit);
  node.op = "FixedLayerNorm";
  node.inputs.resize(1);
  node.attributes.set("epsilon", epsilon >= 1 ? static_cast<int64_t>(std::min(epsilon + 0.5, 0x1p61)) : 1);
  node.attributes.set("scales", Tensor::from(Type::kInt32, {length}, std::move(scales)));
  node.attributes.set("biases", Tensor::from(Type::kInt32, {length}, std::move(biases)));
  node.attributes.set("shift", int64_t{shift});
  return true;
}

}  // namespace staffa
