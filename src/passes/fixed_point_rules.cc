#include "passes/fixed_point_rules.h"

#include <cstdlib>
#include <map>

#include "base/arithmetic.h"
#include "ops/clamp.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/pool.h"

namespace staffa {
namespace {

constexpr int kCodes = 256;

// The furthest that an activation's code can be from its zero point.
int64_t reach(const Encoding& encoding) {
  return std::max(encoding.zero_point(), kCodes - 1 - encoding.zero_point());
}

void require_32_bits(int64_t largest_sum) {
  if (largest_sum > INT32_MAX) {
    fail(Status::kUnsupported, "its sum could reach ", largest_sum,
         ", past a 32-bit accumulator; run the model in float32 (--runtime cpu-fp32)");
  }
}

Tensor rescale_table(std::vector<Rescale> entries) {
  const Shape shape{std::ssize(entries), 2};
  return Tensor::from(Type::kInt32, shape, std::move(entries));
}

template <typename Function>
Attributes tabulate(const Encoding& from, const Encoding& to, const Function& function) {
  std::vector<uint8_t> table(kCodes);
  for (int code = 0; code < kCodes; ++code) {
    table[code] = static_cast<uint8_t>(
        to.quantize(function(static_cast<float>(code - from.zero_point()) * from.scale())));
  }
  return {{"table", Tensor::from(Type::kUint8, {kCodes}, std::move(table))}};
}

// The real values of a constant input, in double so that 32-bit codes survive.
std::vector<double> real_values(const Value& value, const Tensor& constant) {
  std::vector<double> reals = constant.converted<double>();
  if (!value.encoding) return reals;
  const Encoding& encoding = *value.encoding;
  for (size_t i = 0; i < reals.size(); ++i) {
    const size_t group = encoding.per_tensor() ? 0 : i / std::max<int64_t>(encoding.block_size, 1);
    reals[i] = (reals[i] - encoding.zero_points[group]) * encoding.scales[group];
  }
  return reals;
}

bool lower_conv(const Graph& graph, Node& node) {
  const Value& weights = graph.input(node, 1);
  if (!weights.constant || !weights.encoding) return false;
  const Encoding& weight_encoding = *weights.encoding;
  if (weight_encoding.bits > 8 || weight_encoding.axis > 0 || weight_encoding.block_size != 0) return false;
  const Tensor* stored_bias = graph.constant_input(node, 2);
  if (node.has_input(2) && stored_bias == nullptr) return false;

  const ConvShape shape = ConvShape::of(graph, node);
  const WeightCodes codes(weights);
  const Encoding& input = encoding_of(graph.input(node, 0));
  const double output_scale = encoding_of(graph.output(node)).scale();
  const std::vector<double> real_bias = stored_bias != nullptr
                                            ? real_values(graph.input(node, 2), *stored_bias)
                                            : std::vector<double>(shape.outputs);
  const int64_t depth = shape.depth();
  std::vector<int32_t> bias;
  std::vector<Rescale> rescale;
  for (int64_t c = 0; c < shape.outputs; ++c) {
    const double sum_scale =
        double{input.scale()} * weight_encoding.scales[weight_encoding.per_tensor() ? 0 : c];
    const int64_t bias_steps = round_to_int(real_bias[c] / sum_scale);
    int64_t weight_mass = 0;
    for (int64_t k = 0; k < depth; ++k) weight_mass += std::abs(codes.steps(c, c * depth + k));
    require_32_bits(weight_mass * reach(input) + std::abs(bias_steps));
    bias.push_back(static_cast<int32_t>(bias_steps));
    rescale.push_back(make_rescale(sum_scale / output_scale));
  }
  node.op = "FixedConv";
  node.inputs.resize(2);
  node.attributes.set("bias", Tensor::from(Type::kInt32, {shape.outputs}, std::move(bias)));
  node.attributes.set("rescale", rescale_table(std::move(rescale)));
  return true;
}

bool lower_matmul(const Graph& graph, Node& node) {
  const Encoding& a = encoding_of(graph.input(node, 0));
  const Encoding& b = encoding_of(graph.input(node, 1));
  require_32_bits(checked_mul(MatMulShape::of(graph, node).depth, reach(a) * reach(b)));
  node.op = "FixedMatMul";
  const double factor = double{a.scale()} * b.scale() / encoding_of(graph.output(node)).scale();
  node.attributes.set("rescale", rescale_table({make_rescale(factor)}));
  return true;
}

bool lower_average_pool(const Graph& graph, Node& node) {
  const Window window = pool_window(graph, node);
  const Encoding& input = encoding_of(graph.input(node, 0));
  require_32_bits(checked_mul(window.taps(), reach(input)));
  const double factor = double{input.scale()} / encoding_of(graph.output(node)).scale();
  const bool count_padding = node.attributes.flag("count_include_pad");
  std::vector<Rescale> rescale;
  for (int64_t y = 0; y < window.rows.out; ++y) {
    for (int64_t x = 0; x < window.columns.out; ++x) {
      rescale.push_back(
          make_rescale(factor / static_cast<double>(average_divisor(window, count_padding, y, x))));
    }
  }
  node.op = "FixedAveragePool";
  node.attributes.set("rescale", rescale_table(std::move(rescale)));
  return true;
}

bool lower_add(const Graph& graph, Node& node) {
  constexpr int kMaxShift = 22;  // Leaves room in 32 bits for the output's zero point.
  const Encoding& a = encoding_of(graph.input(node, 0));
  const Encoding& b = encoding_of(graph.input(node, 1));
  const Encoding& output = encoding_of(graph.output(node));
  const auto multiplier = [&](const Encoding& input, int shift) {
    return round_to_int(double{input.scale()} / output.scale() * power_of_two(shift));
  };
  int shift = kMaxShift;
  while (shift > 0 && std::max(multiplier(a, shift), multiplier(b, shift)) > INT16_MAX) --shift;
  if (shift == 0) {
    fail(Status::kUnsupported, "its output's step, ", output.scale(), ", is too fine for its inputs' steps, ",
         a.scale(), " and ", b.scale(), "; run the model in float32 (--runtime cpu-fp32)");
  }
  node.op = "FixedAdd";
  node.attributes.set("a_multiplier", multiplier(a, shift));
  node.attributes.set("b_multiplier", multiplier(b, shift));
  node.attributes.set("offset", ((int64_t{2} * output.zero_point() + 1) << (shift - 1)) -
                                    a.zero_point() * multiplier(a, shift) -
                                    b.zero_point() * multiplier(b, shift));
  node.attributes.set("shift", int64_t{shift});
  return true;
}

// Only by a constant number.
bool lower_mul(const Graph& graph, Node& node) {
  const Tensor* constant = graph.constant_input(node, 1);
  if (constant == nullptr || constant->count() != 1) return false;
  const float factor = dequantize(*constant, encoding_of(graph.input(node, 1))).elements<float>()[0];
  const Clamp clamp = Clamp::of(node);
  node.attributes = tabulate(encoding_of(graph.input(node, 0)), encoding_of(graph.output(node)),
                             [&](float x) { return clamp(x * factor); });
  node.op = "Lookup";
  node.inputs.resize(1);
  return true;
}

bool lower_clip(const Graph& graph, Node& node) {
  if (node.inputs.size() > 1) return false;
  node.attributes =
      tabulate(encoding_of(graph.input(node, 0)), encoding_of(graph.output(node)), Clamp::of(node));
  node.op = "Lookup";
  return true;
}

bool lower_softmax(const Graph& graph, Node& node) {
  // With 2^24 as one, a line of up to 2^16 loses under half a step of 1/255 to the table's rounding.
  constexpr int kTableBits = 24;
  constexpr double kMaxSteps = 65536;
  const double input_scale = encoding_of(graph.input(node, 0)).scale();
  std::vector<uint32_t> exp(kCodes);
  for (int distance = 0; distance < kCodes; ++distance) {
    exp[distance] =
        static_cast<uint32_t>(round_to_int(portable_exp(-distance * input_scale) * power_of_two(kTableBits)));
  }
  const double steps_in_one = 1 / double{encoding_of(graph.output(node)).scale()};
  if (steps_in_one > kMaxSteps) return false;
  node.op = "FixedSoftmax";
  node.attributes.set("exp", Tensor::from(Type::kUint32, {kCodes}, std::move(exp)));
  node.attributes.set("numerator", round_to_int(steps_in_one * power_of_two(32)));
  return true;
}

}  // namespace

Rescale make_rescale(double factor) {
  int shift = 0;
  while (shift < Rescale::kMaxShift && factor >= power_of_two(shift)) ++shift;
  // Past 2^kMaxShift every sum but zero saturates, so the cap changes no result.
  return {static_cast<int32_t>(std::min<int64_t>(round_to_int(factor * power_of_two(31 - shift)), INT32_MAX)),
          shift};
}

Attributes requantization(const Encoding& from, const Encoding& to) {
  return tabulate(from, to, [](float x) { return x; });
}

std::optional<Node> fixed_point_form(const Graph& graph, const Node& node) {
  static const std::map<std::string_view, bool (*)(const Graph&, Node&)> kRules = {
      {"Add", lower_add},         {"AveragePool", lower_average_pool},
      {"Clip", lower_clip},       {"Conv", lower_conv},
      {"MatMul", lower_matmul},   {"Mul", lower_mul},
      {"Softmax", lower_softmax},
  };
  if (operator_of(node).only_selects) return node;
  const auto rule = kRules.find(node.op);
  Node fixed = node;
  if (rule == kRules.end() || !rule->second(graph, fixed)) return std::nullopt;
  return fixed;
}

}  // namespace staffa
