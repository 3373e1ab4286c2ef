#include "ops/wide.h"

#include <bit>

#include "ops/curve.h"
#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/normalization.h"

namespace staffa {
namespace {

// Rounded down.
uint64_t square_root(uint64_t x) {
  uint64_t root = 0;
  for (uint64_t bit = uint64_t{1} << 31; bit > 0; bit >>= 1) {
    if ((root + bit) * (root + bit) <= x) root += bit;
  }
  return root;
}

Kernel prepare_add(const Graph& graph, const Node& node) {
  return combine_codes(graph, node, WideAdd::of(graph, node));
}

template <typename Table>
Kernel prepare_table(const Graph& graph, const Node& node) {
  return [count = element_count(graph.output(node).shape), lookup = Table::of(graph, node),
          widths = CodeWidths(graph, node)](const Operands& operands) {
    const CodesIn input = widths.in(operands);
    const CodesOut output = widths.out(operands);
    for (int64_t i = 0; i < count; ++i) output.set(i, lookup(input[i]));
  };
}

Kernel prepare_scale_channels(const Graph& graph, const Node& node) {
  return [count = element_count(graph.output(node).shape),
          scale = ScaleChannels::of(graph, node)](const Operands& operands) {
    for (int64_t i = 0; i < count; i += std::ssize(scale.factors))
      scale(operands.in<uint16_t>(0) + i, operands.out<uint8_t>() + i);
  };
}

template <typename Normalization>
Kernel prepare_lines(const Graph& graph, const Node& node) {
  return [rule = Normalization::of(graph, node), widths = CodeWidths(graph, node)](const Operands& operands) {
    for (int64_t line = 0; line < rule.split.lines(); ++line) {
      run_line(rule, widths.in(operands) + rule.split.start(line),
               widths.out(operands) + rule.split.start(line));
    }
  };
}

}  // namespace

WideAdd WideAdd::of(const Graph& graph, const Node& node) {
  return {encoding_of(graph.input(node, 0)).zero_point(),
          encoding_of(graph.input(node, 1)).zero_point(),
          lowered_number(node, "a_multiplier"),
          lowered_number(node, "b_multiplier"),
          lowered_number(node, "shift"),
          OutputCodes::of(graph, node)};
}

WideLookup WideLookup::of(const Graph& graph, const Node& node) {
  return {lowered_number(node, "first"),          lowered_number(node, "last"),
          lowered_number(node, "spacing"),        lowered_table<uint16_t>(node, "knots"),
          lowered_table<Rescale>(node, "slopes"), OutputCodes::of(graph, node)};
}

WideSoftmax WideSoftmax::of(const Graph& graph, const Node& node) {
  return {softmax_split(graph, node),
          lowered_number(node, "furthest"),
          lowered_number(node, "shift"),
          lowered_number(node, "multiplier"),
          static_cast<uint64_t>(node.attributes.get<int64_t>("numerator")),
          OutputCodes::of(graph, node)};
}

FixedLayerNorm FixedLayerNorm::of(const Graph& graph, const Node& node) {
  const int32_t zero_point = encoding_of(graph.input(node, 0)).zero_point();
  return {layer_norm_split(graph, node),
          node.attributes.flag("uncentered") ? std::optional(zero_point) : std::nullopt,
          static_cast<uint64_t>(node.attributes.get<int64_t>("epsilon")),
          lowered_table<int32_t>(node, "scales"),
          lowered_table<int32_t>(node, "biases"),
          lowered_number(node, "shift"),
          OutputCodes::of(graph, node)};
}

FixedLayerNorm::Line FixedLayerNorm::line(uint64_t sum, uint64_t squares) const {
  const uint64_t length = split.length;
  const uint64_t centre = fixed_centre ? *fixed_centre * length : sum;
  const uint64_t variance = length * squares + centre * centre - 2 * centre * sum + epsilon;
  // Shifted to have 61 or 62 bits, the variance has a root of 31.
  const int scaling = (std::countl_zero(variance) - 2) / 2;
  const uint64_t root = square_root(variance << (2 * scaling));
  const int kept = std::min(scaling, 30 - kNormalBits);
  return {static_cast<int32_t>(centre), scaling - kept,
          static_cast<int32_t>(((uint64_t{1} << (31 + kNormalBits + kept)) - 1) / root)};
}

void run_line(const WideSoftmax& softmax, CodesIn input, CodesOut output) {
  const int64_t step = softmax.split.inner;
  const int64_t end = softmax.split.length * step;
  int32_t largest = 0;
  for (int64_t i = 0; i < end; i += step) largest = std::max(largest, input[i]);
  uint64_t sum = 0;
  for (int64_t i = 0; i < end; i += step) sum += softmax.exponential(largest - input[i]);
  const auto factor = static_cast<int32_t>(softmax.numerator / std::max<uint64_t>(sum, 1));
  for (int64_t i = 0; i < end; i += step) {
    output.set(i, softmax.code(softmax.exponential(largest - input[i]), factor));
  }
}

void run_line(const FixedLayerNorm& norm, CodesIn input, CodesOut output) {
  const int64_t step = norm.split.inner;
  uint64_t sum = 0;
  uint64_t squares = 0;
  for (int64_t i = 0; i < norm.split.length; ++i) {
    const uint64_t code = input[i * step];
    sum += code;
    squares += code * code;
  }
  const FixedLayerNorm::Line line = norm.line(sum, squares);
  for (int64_t i = 0; i < norm.split.length; ++i) output.set(i * step, norm.code(line, i, input[i * step]));
}

std::vector<Operator> wide_operators() {
  return {{.name = "WideAdd", .prepare = prepare_add, .data_inputs = 2},
          {.name = "WideLookup", .prepare = prepare_table<WideLookup>},
          {.name = "Curve", .prepare = prepare_table<Curve>},
          {.name = "WholeLookup", .prepare = prepare_table<WholeLookup>},
          {.name = "ScaleChannels", .prepare = prepare_scale_channels},
          {.name = "WideSoftmax", .prepare = prepare_lines<WideSoftmax>},
          {.name = "FixedLayerNorm", .prepare = prepare_lines<FixedLayerNorm>}};
}

}  // namespace staffa
