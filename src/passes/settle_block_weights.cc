#include <utility>

#include "ops/block_product.h"
#include "ops/packed_product.h"
#include "passes/passes.h"

namespace staffa {
namespace {

void widen_product(Graph& graph, Node node) {
  const Tensor weights = BlockWeights(graph, node).widened();
  const ValueId bias = node.has_input(4) ? node.inputs[4] : kNoValue;
  node.op = "Conv";
  node.inputs = {node.inputs[0], graph.add_constant(graph.input(node, 1).name, weights), bias};
  node.attributes = {{"channels_last", int64_t{1}}};
  graph.nodes.push_back(std::move(node));
}

void pack_product(Graph& graph, const Node& source) {
  constexpr int64_t kAllowsBytes = 4;
  const BlockWeights weights(graph, source);
  Node product = source;
  product.op = "PackedMatMul";
  product.attributes = PackedProduct::attributes(
      weights.layout(), source.attributes.get<int64_t>("accuracy_level", 0) != kAllowsBytes);
  product.inputs = {source.inputs[0], graph.add_constant(graph.input(source, 1).name, weights.packed())};
  if (source.has_input(4)) product.outputs = {graph.add_value({})};
  graph.nodes.push_back(product);
  if (!source.has_input(4)) return;
  graph.nodes.push_back({.name = source.name,
                         .op = "Add",
                         .inputs = {product.outputs[0], source.inputs[4]},
                         .outputs = source.outputs,
                         .source_op = source.source_op});
}

}  // namespace

bool settle_block_weights(Graph& graph, bool packs) {
  bool has_changed = false;
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (std::shared_ptr<const Graph>& shared : node.subgraphs) {
      if (Graph subgraph = *shared; settle_block_weights(subgraph, packs)) {
        shared = std::make_shared<const Graph>(std::move(subgraph));
        has_changed = true;
      }
    }
    if (node.op != "BlockMatMul") {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    with_context([&] { return describe(node); },
                 [&] { packs ? pack_product(graph, node) : widen_product(graph, node); });
    has_changed = true;
  }
  if (has_changed) prune(graph);
  return has_changed;
}

}  // namespace staffa
