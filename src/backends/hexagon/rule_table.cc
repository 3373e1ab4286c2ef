#include "backends/hexagon/rule_table.h"

#include <algorithm>

#include "backends/hexagon/rules.h"
#include "backends/hexagon/user_rule.h"
#include "ops/clamp.h"

namespace staffa::hexagon {
namespace {

constexpr const char* kNoKernel = "the DSP has no kernel for it";

Refusal needs_codes(const Graph& graph, const Node& node) {
  const Value& output = graph.output(node);
  if (output.holds_codes()) return std::nullopt;
  return concat("it computes in ", output.type, ", and the DSP runs fixed point only");
}

Refusal needs_short_axis(const Graph& graph, const Node& node) {
  if (graph.input(node, 0).shape[axis_of(graph, node)] <= dsp::ArgMax::kLongest) return std::nullopt;
  return concat("its axis is longer than ", dsp::ArgMax::kLongest);
}

Refusal needs_one_index(const Graph& graph, const Node& node) {
  const bool finds_one =
      graph.input(node, 0).holds_codes() && graph.output(node).shape[axis_of(graph, node)] == 1;
  return finds_one ? needs_short_axis(graph, node) : needs_codes(graph, node);
}

Refusal needs_forward_strides(const Graph& graph, const Node& node) {
  const auto source = operator_of(node).source;
  const auto is_negative = [](int64_t stride) { return stride < 0; };
  if (source == nullptr || std::ranges::none_of(source(graph, node).strides, is_negative))
    return std::nullopt;
  return "the DSP does not copy backwards";
}

Refusal needs_codes_or_alias(const Graph& graph, const Node& node) {
  const bool passes_places_on =
      graph.output(node).type == Type::kInt64 && graph.input(node, 0).type == Type::kInt64;
  // Or two changes of layout between users' operators have cancelled.
  if (operator_of(node).is_alias && (passes_places_on || node.attributes.flag("serves_udo")))
    return std::nullopt;
  const Refusal refusal = needs_codes(graph, node);
  return refusal ? refusal : needs_forward_strides(graph, node);
}

Refusal needs_no_clamp(const Graph&, const Node& node) {
  return Clamp::is_on(node) ? Refusal(kNoKernel) : std::nullopt;
}

Refusal needs_rms_norm(const Graph& graph, const Node& node) {
  return is_rms_norm(graph, node) ? needs_no_clamp(graph, node) : kNoKernel;
}

// The rules for floats serve only nodes that the planner has marked.
enum Numbers : uint8_t { kCodes, kFloats };

struct Rule {
  std::string_view op;
  Numbers numbers;
  Tier tier;
  Compile compile;
  Refusal (*refusal)(const Graph& graph, const Node& node) = needs_codes;
  bool takes_empty_inputs = false;
};

// Stands for every operator whose output is an alias or a strided copy of its input.
constexpr std::string_view kAnyMove = "*";

// Of an operator's rules, the first that the target has and that takes the node is chosen.
constexpr Rule kRules[] = {
    {kAnyMove, kCodes, kHvx, compile_move, needs_codes_or_alias},
    {"Concat", kCodes, kHvx, compile_concat, needs_codes, true},
    {"Curve", kCodes, kHvx, compile_curve},
    {"Dequantize", kCodes, kHvx, compile_floats},
    {"FixedAdd", kCodes, kHvx, compile_add},
    {"FixedAveragePool", kCodes, kHvx, compile_average_pool},
    {"FixedConv", kCodes, kHvx, compile_conv},
    {"FixedLayerNorm", kCodes, kHvx, compile_layer_norm},
    {"FixedMatMul", kCodes, kHvx, compile_matmul},
    {"FixedMul", kCodes, kHvx, compile_multiply},
    {"FixedResample", kCodes, kHvx, compile_resample, needs_short_axis},
    {"FixedSoftmax", kCodes, kHvx, compile_softmax},
    {"Gather", kCodes, kHvx, compile_gather},
    {"Lookup", kCodes, kHvx, compile_lookup},
    {"MaxPool", kCodes, kHvx, compile_max_pool},
    {"Quantize", kCodes, kHvx, compile_floats},
    {"ScaleChannels", kCodes, kHvx, compile_scale_channels},
    {"TopIndices", kCodes, kHvx, compile_arg_max, needs_one_index},
    {"WholeLookup", kCodes, kHvx, compile_whole_lookup},
    {"WideAdd", kCodes, kHvx, compile_wide_add},
    {"WideLookup", kCodes, kHvx, compile_wide_lookup},
    {"WideSoftmax", kCodes, kHvx, compile_wide_softmax},

    {kAnyMove, kFloats, kHvx, compile_move, needs_forward_strides},
    {"Add", kFloats, kHvx, compile_float_pairs, needs_no_clamp},
    {"LayerNorm", kFloats, kHvx, compile_rms_norm, needs_rms_norm},
    {"Mul", kFloats, kHvx, compile_float_pairs, needs_no_clamp},
    {"PackedMatMul", kFloats, kHvx, compile_packed_product, needs_no_clamp},
    {"Sub", kFloats, kHvx, compile_float_pairs, needs_no_clamp},
    {"Swish", kFloats, kHvx, compile_gate, needs_no_clamp},
    {"TanhGelu", kFloats, kHvx, compile_gate, needs_no_clamp},
};

Refusal refusal_by(const Rule& rule, const Graph& graph, const Node& node) {
  if (Refusal refusal = rule.refusal(graph, node)) return refusal;
  const bool reads_nothing =
      std::ranges::any_of(data_inputs(node), [&](ValueId id) { return graph.values[id].bytes() == 0; });
  if (reads_nothing && graph.output(node).bytes() > 0 && !rule.takes_empty_inputs)
    return "it has an empty input";
  return std::nullopt;
}

}  // namespace

RuleChoice choose_rule(const Target& target, const Graph& graph, const Node& node) {
  const bool moves = operator_of(node).is_alias || operator_of(node).source != nullptr;
  const std::string_view op = moves ? kAnyMove : node.op;
  const Numbers numbers =
      node.attributes.flag(kFloatsOnDsp) && graph.output(node).type == Type::kFloat32 ? kFloats : kCodes;
  RuleChoice choice{nullptr, numbers == kCodes ? needs_codes(graph, node).value_or(kNoKernel) : kNoKernel};
  for (const Rule& rule : kRules) {
    if (rule.op != op || rule.numbers != numbers || !target.has(rule.tier)) continue;
    choice = {rule.compile, refusal_by(rule, graph, node)};
    if (!choice.refusal) break;
  }
  return choice;
}

}  // namespace staffa::hexagon
