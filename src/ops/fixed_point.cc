#include "ops/fixed_point.h"

#include "base/arithmetic.h"
#include "ops/families.h"

namespace staffa {
namespace {

Kernel prepare_quantize(const Graph& graph, const Node& node) {
  return [count = element_count(graph.output(node).shape), encoding = encoding_of(graph.output(node)),
          widths = CodeWidths(graph, node)](const Operands& operands) {
    const auto* reals = operands.in<float>(0);
    const CodesOut codes = widths.out(operands);
    for (int64_t i = 0; i < count; ++i) codes.set(i, encoding.quantize(reals[i]));
  };
}

Kernel prepare_dequantize(const Graph& graph, const Node& node) {
  const Encoding& encoding = encoding_of(graph.input(node, 0));
  return [count = element_count(graph.output(node).shape), scale = encoding.scale(),
          zero_point = encoding.zero_point(), widths = CodeWidths(graph, node)](const Operands& operands) {
    const CodesIn codes = widths.in(operands);
    auto* reals = operands.out<float>();
    for (int64_t i = 0; i < count; ++i) reals[i] = static_cast<float>(codes[i] - zero_point) * scale;
  };
}

bool has_wide_encoding(const Value& value) { return value.encoding && value.encoding->is_wide(); }

}  // namespace

CodeWidths::CodeWidths(const Graph& graph, const Node& node) : output(has_wide_encoding(graph.output(node))) {
  const size_t count = node.op == Op::kFixedConv ? 2 : std::min(data_inputs(node).size(), inputs.size());
  for (size_t i = 0; i < count; ++i) {
    inputs[i] = node.has_input(i) && has_wide_encoding(graph.input(node, i));
  }
}

const Encoding& encoding_of(const Value& value) {
  if (!value.encoding) fail(Status::kInternal, "tensor ", quote(value.name), " has no encoding");
  return *value.encoding;
}

OutputCodes OutputCodes::of(const Graph& graph, const Node& node) {
  return of(encoding_of(graph.output(node)), node.clamp());
}

OutputCodes OutputCodes::of(const Encoding& encoding, const Clamp& clamp) {
  const int32_t high = encoding.quantize(clamp.high);
  return {encoding.zero_point(), std::min(encoding.quantize(clamp.low), high), high, encoding.is_wide()};
}

std::vector<Operator> conversion_operators() {
  return {{.op = Op::kQuantize, .prepare = prepare_quantize},
          {.op = Op::kDequantize, .prepare = prepare_dequantize}};
}

}  // namespace staffa
