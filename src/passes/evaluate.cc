#include "passes/evaluate.h"

#include <algorithm>

#include "ops/movement.h"

namespace staffa {
namespace {

std::optional<Encoding> encoding_after_move(const Graph& graph, const Node& node) {
  const Operator& op = operator_of(node);
  const Value& input = graph.input(node, 0);
  if (!input.encoding || !op.only_selects || data_inputs(node).size() != 1) return std::nullopt;
  Encoding encoding = *input.encoding;
  if (encoding.per_tensor()) return encoding;
  if (encoding.block_size != 0) return std::nullopt;
  if (node.op == Op::kTranspose) {
    const Ints order = transpose_order(graph, node);
    encoding.axis = static_cast<int>(std::ranges::find(order, encoding.axis) - order.begin());
    return encoding;
  }
  const Shape& shape = graph.output(node).shape;
  const bool keeps_rows = op.is_alias && encoding.axis == 0 && !shape.empty() && shape[0] == input.shape[0];
  return keeps_rows ? std::optional(encoding) : std::nullopt;
}

}  // namespace

void infer_node(Graph& graph, const Node& node) {
  const Operator& op = operator_of(node);
  require(op.infer != nullptr, "this operator cannot be part of a model");
  std::vector<TensorInfo> outputs = op.infer(graph, node);
  require(outputs.size() == node.outputs.size(), "it gives ", outputs.size(), " outputs, not ",
          node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Value& value = graph.values[node.outputs[i]];
    if (value.type != outputs[i].type) {
      fail(Status::kInvalidModel, quote(value.name), " is declared ", value.type, ", but is ",
           outputs[i].type);
    }
    byte_count(value.type, outputs[i].shape);
    value.shape = std::move(outputs[i].shape);
  }
}

void evaluate(Graph& graph, const Node& node) {
  const std::optional<Encoding> moved = encoding_after_move(graph, node);
  // A graph of this node alone keeps the work independent of the model's size.
  Graph alone;
  Node local = node;
  std::vector<std::byte*> addresses;
  for (ValueId& id : local.inputs) {
    if (id == kNoValue) continue;
    const Value& value = graph.values[id];
    id =
        alone.add_constant(value.name, value.encoding && !moved ? dequantize(*value.constant, *value.encoding)
                                                                : *value.constant);
    addresses.push_back(const_cast<std::byte*>(alone.values[id].constant->bytes().data()));
  }
  for (ValueId& id : local.outputs) {
    Value& value = graph.values[id];
    if (moved) value.type = moved->storage_type();
    value.encoding = moved;
    value.constant =
        Tensor::filled(value.type, value.shape, [&](std::byte* data) { addresses.push_back(data); });
    id = alone.add_value({.type = value.type, .shape = value.shape});
  }
  if (!writes_nothing(alone, local)) operator_of(local).prepare(alone, local)(Operands(local, addresses));
}

}  // namespace staffa
