#include <algorithm>
#include <utility>

#include "passes/passes.h"

namespace staffa {

void prune(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& port : graph.inputs) needed[port.value] = true;
  for (const Port& port : graph.outputs) needed[port.value] = true;

  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed[id]; })) continue;
    for (const ValueId id : node->outputs) needed[id] = true;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);

  std::vector<Value> values = std::exchange(graph.values, {});
  std::vector<ValueId> new_ids(values.size(), kNoValue);
  for (size_t id = 0; id < values.size(); ++id) {
    if (needed[id]) new_ids[id] = graph.add_value(std::move(values[id]));
  }
  const auto renumber = [&](ValueId& id) { id = id == kNoValue ? kNoValue : new_ids[id]; };
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, renumber);
    std::ranges::for_each(node.outputs, renumber);
  }
  for (Port& port : graph.inputs) renumber(port.value);
  for (Port& port : graph.outputs) renumber(port.value);
}

}  // namespace staffa
