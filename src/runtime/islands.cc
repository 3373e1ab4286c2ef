#include "runtime/islands.h"

#include <algorithm>

#include "graph/uses.h"

namespace staffa {
namespace {

// Of a pass over memory, in the CPU's multiply-adds. It is an estimate, not measured on a device.
constexpr int64_t kElementCost = 4;

struct Stretch {
  const Runtime* runtime;
  size_t first;
  size_t end;
};

// Conversions belong to none, and do not end one.
std::vector<Stretch> find_stretches(const PlacedGraph& placed) {
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < placed.placements.size(); ++i) {
    if (placed.graph.nodes[i].is_conversion) continue;
    const Runtime* runtime = placed.placements[i].runtime;
    if (stretches.empty() || stretches.back().runtime != runtime) stretches.push_back({runtime, i});
    stretches.back().end = i + 1;
  }
  return stretches;
}

// The host's work for the nodes, less that of copying to the device and back.
int64_t saving_of(const Graph& graph, std::span<const Node> nodes, const Uses& uses) {
  const auto pass_over = [&](ValueId id) { return kElementCost * element_count(graph.values[id].shape); };
  int64_t saving = 0;
  std::map<ValueId, int64_t> readers_outside;  // Of the values that it writes.
  std::set<ValueId> inputs;
  for (const Node& node : nodes) {
    for (const ValueId id : node.inputs) {
      if (readers_outside.contains(id)) {
        --readers_outside[id];
      } else if (id != kNoValue && !graph.values[id].constant && inputs.insert(id).second) {
        saving -= pass_over(id);
      }
    }
    for (const ValueId id : node.outputs) readers_outside[id] = uses.count(id);
    if (!operator_of(node).is_alias) saving += count_macs(graph, node) + pass_over(node.outputs[0]);
  }
  for (const auto& [id, readers] : readers_outside) saving -= readers > 0 ? pass_over(id) : 0;
  return saving;
}

}  // namespace

void move_islands_to_host(PlacedGraph& placed, std::span<const Runtime> runtimes) {
  const auto is_host = [](const Runtime& runtime) { return runtime.traits.works_in_host_memory; };
  const auto host = std::ranges::find_if(runtimes, is_host);
  if (host == runtimes.end()) return;
  const std::vector<Stretch> stretches = find_stretches(placed);
  const Uses uses(placed.graph);
  for (size_t s = 1; s + 1 < stretches.size(); ++s) {
    const auto [runtime, first, end] = stretches[s];
    const auto nodes = std::span(placed.graph.nodes).subspan(first, end - first);
    const auto placements = std::span(placed.placements).subspan(first, end - first);
    if (runtime == nullptr || is_host(*runtime) || std::ranges::any_of(placements, &Placement::is_firm) ||
        saving_of(placed.graph, nodes, uses) > runtime->traits.call_cost)
      continue;
    for (Placement& placement : placements) {
      if (placement.runtime == nullptr) continue;
      placement.refuse(*runtime, "it is an island there, which would cost more to reach than it saves");
      placement.runtime = &*host;
    }
  }
}

}  // namespace staffa
