#include <numeric>

#include "passes/passes.h"

namespace staffa {

void remove_identities(Graph& graph) {
  std::vector<ValueId> source(graph.values.size());
  std::iota(source.begin(), source.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != kNoValue) id = source[id];
    }
    if (node.op == Op::kIdentity && graph.input(node, 0).encoding == graph.output(node).encoding) {
      source[node.outputs[0]] = node.inputs[0];
    }
  }
  for (Port& port : graph.outputs) port.value = source[port.value];
  prune(graph);
}

}  // namespace staffa
