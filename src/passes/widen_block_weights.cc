#include "ops/conv.h"
#include "passes/passes.h"

namespace staffa {

bool widen_block_weights(Graph& graph) {
  bool has_changed = false;
  for (Node& node : graph.nodes) {
    for (std::shared_ptr<const Graph>& shared : node.subgraphs) {
      if (Graph subgraph = *shared; widen_block_weights(subgraph)) {
        shared = std::make_shared<const Graph>(std::move(subgraph));
        has_changed = true;
      }
    }
    if (node.op != Op::kBlockMatMul) continue;
    const Value weights =
        with_context([&] { return describe(node); }, [&] { return real_weights(graph, node); });
    const ValueId bias = node.has_input(bias_input(node)) ? node.inputs[bias_input(node)] : kNoValue;
    node.inputs = {node.inputs[0], graph.add_value(weights), bias};
    node.become(Op::kConv, ConvParameters{{.channels_last = true}});
    has_changed = true;
  }
  if (has_changed) prune(graph);
  return has_changed;
}

}  // namespace staffa
