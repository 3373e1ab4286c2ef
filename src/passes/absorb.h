// The walk that fusing passes share.
#pragma once

#include <algorithm>
#include <utility>

#include "graph/uses.h"

namespace staffa {

// Offers `absorb(producer, node, input)` each node whose `input` is a producer's output that nothing else
// reads. When it returns true, it has changed the producer to do the node's work too, and the node goes.
template <typename Absorb>
void absorb_into_producers(Graph& graph, const Absorb& absorb) {
  const Uses uses(graph);
  std::vector<int64_t> producers(graph.values.size(), -1);
  for (Node& node : std::exchange(graph.nodes, {})) {
    int64_t home = -1;
    for (size_t input = 0; input < node.inputs.size() && home < 0; ++input) {
      const ValueId id = node.inputs[input];
      if (id == kNoValue || producers[id] < 0 || uses.count(id) != 1 || graph.values[id].encoding) continue;
      if (absorb(graph.nodes[producers[id]], std::as_const(node), input)) home = producers[id];
    }
    if (home >= 0) {
      graph.nodes[home].outputs = node.outputs;
    } else {
      home = std::ssize(graph.nodes);
      graph.nodes.push_back(std::move(node));
    }
    for (const ValueId id : graph.nodes[home].outputs) producers[id] = home;
  }
}

}  // namespace staffa
