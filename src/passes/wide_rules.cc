// The constants of the operators in `ops/wide.h`, `ops/curve.h` and `ops/hypot.h`, tables apart.
#include <bit>
#include <cstdlib>

#include "base/arithmetic.h"
#include "ops/curve.h"
#include "ops/hypot.h"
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
  node.become(
      Op::kWideAdd,
      WideAdd{encoding_of(graph.input(node, 0)).zero_point(), encoding_of(graph.input(node, 1)).zero_point(),
              static_cast<int32_t>(multiplier(0, shift)),
              static_cast<int32_t>((node.op == Op::kSub ? -1 : 1) * multiplier(1, shift)), shift,
              OutputCodes::of(graph, node)});
  return true;
}

bool lower_hypot(const Graph& graph, Node& node) {
  const std::optional<Tensor> constant = graph.real_constant(node, 2);
  if (!constant) return false;
  const Encoding& output = encoding_of(graph.output(node));
  const double unit = output.scale() / power_of_two(FixedHypot::kFractionBits) * FixedHypot::kGain;
  const double given = std::abs(constant->elements<float>()[0]);
  // Such a number is there to keep a logarithm finite, so it never rounds to nothing.
  const double floor = given > 0 ? std::clamp(given / output.scale(), 0.6, 0x1p16) * output.scale() : 0;
  const auto reading = [&](size_t input) {
    return CodesToUnits::of(encoding_of(graph.input(node, input)),
                            floor > 0 ? unit * FixedHypot::kGain : unit);
  };
  node.become(Op::kFixedHypot, FixedHypot{{reading(0), reading(1)},
                                          static_cast<int32_t>(round_to_int(floor / unit)),
                                          OutputCodes::of(output, {})});
  node.inputs.resize(2);
  return true;
}

bool lower_channel_factors(const Graph& graph, Node& node) {
  constexpr double kLargestMultiplier = (1 << 14) - 1;  // Leaves room in 32 bits for the offset.
  const size_t side = graph.constant_input(node, 1) != nullptr ? 0 : 1;
  const Value& input = graph.input(node, side);
  const Value& output = graph.output(node);
  const std::optional<Tensor> constant = graph.real_constant(node, 1 - side);
  if (node.op != Op::kMul || node.has_format1_arithmetic || !encoding_of(input).is_wide() ||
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
  node.become(Op::kScaleChannels,
              ScaleChannels{std::move(factors), least_shift, OutputCodes::of(graph, node)});
  node.inputs = {node.inputs[side]};
  return true;
}

}  // namespace staffa
