// Cast(x) converts each element to another type. BitCast(x) reads its bytes as that type.
#include "base/convert.h"
#include "ops/families.h"
#include "ops/movement.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_cast(const Graph& graph, const Node& node) {
  return {{node.parameters.as<CastParameters>().to, graph.input(node, 0).shape}};
}

std::vector<TensorInfo> infer_bit_cast(const Graph& graph, const Node& node) {
  const TensorInfo output = infer_cast(graph, node)[0];
  const Type from = graph.input(node, 0).real_type();
  require(size_of(from) == size_of(output.type), from, " and ", output.type, " differ in size");
  return {output};
}

Kernel prepare_cast(const Graph& graph, const Node& node) {
  return [from = graph.input(node, 0).type, to = graph.output(node).type,
          count = element_count(graph.output(node).shape)](const Operands& operands) {
    convert(from, operands.in<std::byte>(0), to, operands.out<std::byte>(), count);
  };
}

}  // namespace

std::vector<Operator> cast_operators() {
  return {{.op = Op::kCast, .infer = infer_cast, .prepare = prepare_cast},
          {.op = Op::kBitCast, .infer = infer_bit_cast, .prepare = prepare_alias, .is_alias = true}};
}

}  // namespace staffa
