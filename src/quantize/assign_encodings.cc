#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/fixed_point.h"
#include "passes/passes.h"
#include "quantize/quantize.h"

namespace staffa {
namespace {

constexpr int kActivationSteps = 255;
constexpr int kWeightLimit = 127;
// These keep the product of an activation's and a weight's scale a normal float.
constexpr double kLeastActivationScale = 1e-15;
constexpr double kLeastWeightScale = 1e-20;

Encoding activation_encoding(const Range& range, double least_scale = kLeastActivationScale) {
  // A tensor that was always zero gets the range 0 to 1.
  const double width = range.high > range.low ? double{range.high} - range.low : 1;
  const auto scale = static_cast<float>(std::max(width / kActivationSteps, least_scale));
  const auto zero_point = std::clamp<int64_t>(round_to_int(-double{range.low} / scale), 0, kActivationSteps);
  return {.scales = {scale}, .zero_points = {static_cast<int32_t>(zero_point)}};
}

// A tensor that is only moved on, as into a Concat, takes its reader's range, and so is rounded only once.
void share_ranges(const Graph& graph, std::map<ValueId, Range>& ranges) {
  const std::vector<int> uses = graph.count_uses();
  std::set<ValueId> shared;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const ValueId output = node->outputs[0];
    if (!operator_of(*node).only_selects || node->outputs.size() > 1 || !ranges.contains(output) ||
        (data_inputs(*node).size() == 1 && !shared.contains(output))) {
      continue;
    }
    for (const ValueId id : data_inputs(*node)) {
      if (uses[id] != 1 || !ranges.contains(id)) continue;
      // A pool's input may reach lower than its output.
      const Range wanted = ranges.at(output);
      ranges[id].include(std::array{wanted.low, wanted.high});
      shared.insert(id);
    }
  }
}

Encoding output_encoding(const Graph& graph, const Node& node, const Range& range) {
  // Probabilities that calibration never saw must not be clipped.
  if (node.op == "Softmax") return activation_encoding({0, 1});
  const std::span<const ValueId> inputs = data_inputs(node);
  const std::optional<Encoding>& first = graph.input(node, 0).encoding;
  if (operator_of(node).only_selects && inputs.size() == 1 && first) return *first;
  double least_scale = kLeastActivationScale;
  if (node.op == "Add" || node.op == "Sub") {
    // A finer step would show nothing more, and FixedAdd's multipliers are within one step only up to here.
    constexpr double kFinestRatio = 32;
    for (const ValueId id : inputs) {
      if (const auto& encoding = graph.values[id].encoding) {
        least_scale = std::max(least_scale, encoding->scale() / kFinestRatio);
      }
    }
  }
  return activation_encoding(range, least_scale);
}

// A constant that is not finite, such as a mask, stays float32, and so does its reader.
void encode_constant_operands(Graph& graph, Node& node) {
  const bool is_arithmetic = node.op == "Add" || node.op == "Sub" || node.op == "Mul" || node.op == "PRelu";
  const auto can_be_codes = [&](ValueId id) {
    const Value& value = graph.values[id];
    // Arithmetic with one number becomes a table, which is better made from the exact number.
    return value.constant ? !is_arithmetic || value.constant->count() != 1 : value.encoding.has_value();
  };
  if (!(is_arithmetic || node.op == "MatMul" || operator_of(node).only_selects) ||
      !std::ranges::all_of(data_inputs(node), can_be_codes)) {
    return;
  }
  for (size_t i = 0; i < data_inputs(node).size(); ++i) {
    const Tensor* constant = graph.constant_input(node, i);
    Range range;
    if (constant == nullptr || constant->type() != Type::kFloat32 ||
        !range.include(constant->elements<float>())) {
      continue;
    }
    const Encoding encoding = activation_encoding(range);
    std::vector<uint8_t> codes;
    codes.reserve(constant->count());
    for (const float real : constant->elements<float>()) {
      codes.push_back(static_cast<uint8_t>(encoding.quantize(real)));
    }
    node.inputs[i] = graph.add_constant(
        graph.input(node, i).name, Tensor::from(Type::kUint8, constant->shape(), std::move(codes)), encoding);
  }
}

// The largest weight maps to 127, unless the channel's sum and bias would then pass half of 32 bits.
float weight_scale(std::span<const float> weights, double bias, double input_scale) {
  double largest = 0;
  double mass = 0;
  for (const float weight : weights) {
    largest = std::max<double>(largest, std::abs(weight));
    mass += std::abs(weight);
  }
  const double largest_sum = mass * kActivationSteps + std::abs(bias) / input_scale;
  const auto scale = static_cast<float>(
      std::max({largest / kWeightLimit, largest_sum / power_of_two(30), kLeastWeightScale}));
  require(std::isfinite(largest_sum) && std::isfinite(scale), "its weights or bias hold NaN or infinity");
  return scale;
}

// Its output channels lie along axis 1, and groups share their scales. The bias stays float32.
void encode_transposed_weights(Graph& graph, Node& node) {
  const std::optional<Tensor> stored = graph.real_constant(node, 1);
  const std::optional<Tensor> bias = graph.real_constant(node, 2);
  const std::optional<Encoding> input = graph.input(node, 0).encoding;
  if (!stored || (node.has_input(2) && !bias) || !input) return;
  const AxisSplit split = AxisSplit::around(stored->shape(), 1);
  const std::span<const float> weights = stored->elements<float>();
  std::vector<Floats> channels(split.length);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    channels[i / split.inner % split.length].push_back(weights[i]);
  }
  Encoding encoding{.is_signed = true, .axis = 1, .zero_points = std::vector<int32_t>(split.length)};
  for (int64_t c = 0; c < split.length; ++c) {
    double largest_bias = 0;
    for (int64_t i = c; bias && i < bias->count(); i += split.length) {
      largest_bias = std::max<double>(largest_bias, std::abs(bias->elements<float>()[i]));
    }
    encoding.scales.push_back(weight_scale(channels[c], largest_bias, input->scale()));
  }
  std::vector<int8_t> codes(weights.size());
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    codes[i] = static_cast<int8_t>(
        round_to_int(weights[i] / double{encoding.scales[i / split.inner % split.length]}));
  }
  node.inputs[1] = graph.add_constant(graph.input(node, 1).name,
                                      Tensor::from(Type::kInt8, stored->shape(), std::move(codes)), encoding);
}

void encode_weights(Graph& graph, Node& node) {
  const Tensor* stored_weights = graph.constant_input(node, 1);
  const Tensor* stored_bias = graph.constant_input(node, 2);
  const std::optional<Encoding>& input = graph.input(node, 0).encoding;
  if (stored_weights == nullptr || (node.has_input(2) && stored_bias == nullptr) || !input) return;

  const Shape shape = stored_weights->shape();
  const int64_t depth = stored_weights->count() / shape[0];
  const Floats bias = stored_bias != nullptr ? stored_bias->converted<float>() : Floats(shape[0]);
  Encoding weight_encoding{.is_signed = true, .axis = 0, .zero_points = std::vector<int32_t>(shape[0])};
  Encoding bias_encoding = weight_encoding;
  bias_encoding.bits = 32;
  std::vector<int8_t> weight_codes;
  std::vector<int32_t> bias_codes;
  weight_codes.reserve(stored_weights->count());
  for (int64_t c = 0; c < shape[0]; ++c) {
    const std::span<const float> weights = stored_weights->elements<float>().subspan(c * depth, depth);
    const double scale = weight_encoding.scales.emplace_back(weight_scale(weights, bias[c], input->scale()));
    for (const float weight : weights) {
      weight_codes.push_back(static_cast<int8_t>(round_to_int(weight / scale)));
    }
    const double bias_scale = bias_encoding.scales.emplace_back(static_cast<float>(scale * input->scale()));
    bias_codes.push_back(static_cast<int32_t>(round_to_int(bias[c] / bias_scale)));
  }
  node.inputs[1] = graph.add_constant(
      graph.input(node, 1).name, Tensor::from(Type::kInt8, shape, std::move(weight_codes)), weight_encoding);
  if (!node.has_input(2)) return;
  node.inputs[2] =
      graph.add_constant(graph.input(node, 2).name,
                         Tensor::from(Type::kInt32, {shape[0]}, std::move(bias_codes)), bias_encoding);
}

}  // namespace

void assign_encodings(Graph& graph, std::map<ValueId, Range> ranges) {
  share_ranges(graph, ranges);
  for (const Port& port : graph.inputs) {
    if (ranges.contains(port.value)) {
      graph.values[port.value].encoding = activation_encoding(ranges[port.value]);
    }
  }
  for (Node& node : graph.nodes) {
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return ranges.contains(id); })) continue;
    encode_constant_operands(graph, node);
    with_context([&] { return describe(node); },
                 [&] {
                   if (node.op == "Conv") encode_weights(graph, node);
                   if (node.op == "ConvTranspose") encode_transposed_weights(graph, node);
                 });
    for (const ValueId id : node.outputs) {
      if (ranges.contains(id)) graph.values[id].encoding = output_encoding(graph, node, ranges[id]);
    }
  }
  prune(graph);
}

}  // namespace staffa
