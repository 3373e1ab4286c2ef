#include "ops/operator.h"
#include "passes/passes.h"

namespace staffa {

void infer_node(Graph& graph, const Node& node) {
  with_context([&] { return describe(node); },
               [&] {
                 const Operator& op = operator_of(node);
                 require(op.infer != nullptr, "this operator cannot be part of a model");
                 std::vector<TensorInfo> outputs = op.infer(graph, node);
                 require(outputs.size() == node.outputs.size(), "it gives ", outputs.size(), " outputs, not ",
                         node.outputs.size());
                 for (size_t i = 0; i < outputs.size(); ++i) {
                   Value& value = graph.values[node.outputs[i]];
                   require(value.type == outputs[i].type, quote(value.name), " is declared ", value.type,
                           ", but is ", outputs[i].type);
                   byte_count(value.type, outputs[i].shape);
                   value.shape = std::move(outputs[i].shape);
                 }
               });
}

void infer_shapes(Graph& graph) {
  for (const Port& port : graph.inputs) graph.values[port.value].bytes();
  for (const Node& node : graph.nodes) infer_node(graph, node);
}

}  // namespace staffa
