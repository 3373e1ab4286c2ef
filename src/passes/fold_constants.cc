#include <algorithm>
#include <utility>

#include "ops/operator.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// Codes are left to lowering, which knows what they stand for.
bool can_fold(const Graph& graph, const Node& node) {
  return !graph.output(node).encoding && std::ranges::all_of(node.inputs, [&](ValueId id) {
    return id == kNoValue || (graph.values[id].constant && !graph.values[id].encoding);
  });
}

void evaluate(Graph& graph, const Node& node, std::vector<std::byte*>& addresses) {
  infer_node(graph, node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (const Tensor* input = graph.constant_input(node, i)) {
      addresses[node.inputs[i]] = const_cast<std::byte*>(input->bytes().data());
    }
  }
  for (const ValueId id : node.outputs) {
    Value& value = graph.values[id];
    auto buffer = std::make_shared<AlignedBuffer>(value.bytes());
    addresses[id] = buffer->data();
    value.constant.emplace(value.type, value.shape,
                           SharedBytes{buffer, {buffer->data(), static_cast<size_t>(value.bytes())}});
  }
  if (graph.output(node).bytes() > 0) operator_of(node).prepare(graph, node)(Operands(node, addresses));
}

}  // namespace

void fold_constants(Graph& graph) {
  std::vector<std::byte*> addresses(graph.values.size());
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (can_fold(graph, node)) {
      evaluate(graph, node, addresses);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace staffa
