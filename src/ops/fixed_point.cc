#include "ops/fixed_point.h"

#include "base/arithmetic.h"
#include "ops/clamp.h"
#include "ops/families.h"

namespace staffa {
namespace {

Kernel prepare_quantize(const Graph& graph, const Node& node) {
  const Encoding& encoding = encoding_of(graph.output(node));
  return [count = element_count(graph.output(node).shape), scale = encoding.scale(),
          zero_point = encoding.zero_point()](const Operands& operands) {
    const auto* reals = operands.in<float>(0);
    auto* codes = operands.out<uint8_t>();
    for (int64_t i = 0; i < count; ++i) {
      codes[i] =
          static_cast<uint8_t>(std::clamp<int64_t>(round_to_int(reals[i] / scale) + zero_point, 0, 255));
    }
  };
}

Kernel prepare_dequantize(const Graph& graph, const Node& node) {
  const Encoding& encoding = encoding_of(graph.input(node, 0));
  return [count = element_count(graph.output(node).shape), scale = encoding.scale(),
          zero_point = encoding.zero_point()](const Operands& operands) {
    const auto* codes = operands.in<uint8_t>(0);
    auto* reals = operands.out<float>();
    for (int64_t i = 0; i < count; ++i) reals[i] = static_cast<float>(codes[i] - zero_point) * scale;
  };
}

}  // namespace

const Encoding& encoding_of(const Value& value) {
  if (!value.encoding) fail(Status::kInternal, "tensor ", quote(value.name), " has no encoding");
  return *value.encoding;
}

OutputCodes OutputCodes::of(const Graph& graph, const Node& node) {
  const Encoding& encoding = encoding_of(graph.output(node));
  const Clamp clamp = Clamp::of(node);
  const int32_t high = encoding.quantize(clamp.high);
  return {encoding.zero_point(), std::min(encoding.quantize(clamp.low), high), high};
}

std::vector<Operator> conversion_operators() {
  return {{.name = "Quantize", .prepare = prepare_quantize},
          {.name = "Dequantize", .prepare = prepare_dequantize}};
}

}  // namespace staffa
