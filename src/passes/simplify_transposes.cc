#include <algorithm>

#include "ops/movement.h"
#include "passes/passes.h"

namespace staffa {
namespace {

bool moves_bytes(const Shape& shape, Ints order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return !std::ranges::is_sorted(order);
}

}  // namespace

void simplify_transposes(Graph& graph) {
  std::vector<const Node*> transposed_by(graph.values.size());
  for (Node& node : graph.nodes) {
    if (node.op != Op::kTranspose) continue;
    const Node* first = transposed_by[node.inputs[0]];
    if (first != nullptr && graph.input(*first, 0).encoding == graph.input(node, 0).encoding) {
      node.parameters =
          TransposeParameters{permuted(transpose_order(graph, *first), transpose_order(graph, node))};
      node.inputs[0] = first->inputs[0];
      node.is_conversion = node.is_conversion && first->is_conversion;
    }
    transposed_by[node.outputs[0]] = &node;
  }
  for (Node& node : graph.nodes) {
    if (node.op == Op::kTranspose && !moves_bytes(graph.input(node, 0).shape, transpose_order(graph, node))) {
      node.become(Op::kReshape);
    }
  }
  prune(graph);
}

}  // namespace staffa
