#include "passes/lifetimes.h"

#include <algorithm>

#include "ops/operator.h"

namespace staffa {

std::vector<int64_t> last_uses(const Graph& graph, std::span<const Node> nodes,
                               std::span<const int64_t> delays) {
  std::vector<int64_t> last(graph.values.size(), -1);
  const auto extend = [&](ValueId id, int64_t step) {
    if (id != kNoValue) last[id] = std::max(last[id], step);
  };
  for (int64_t step = std::ssize(nodes); step-- > 0;) {
    const Node& node = nodes[step];
    for (const ValueId id : node.outputs) extend(id, step);
    for (const ValueId id : node.inputs) extend(id, step + (delays.empty() ? 0 : delays[step]));
    if (operator_of(node).is_alias) extend(node.inputs[0], last[node.outputs[0]]);
  }
  return last;
}

}  // namespace staffa
