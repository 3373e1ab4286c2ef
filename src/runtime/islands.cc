#include "runtime/islands.h"

#include <algorithm>

namespace staffa {
namespace {

// Costs are counted in the CPU's multiply-adds. They are estimates, and not measured on a device: a call is
// taken to last about 0.1 ms, and a pass over memory to cost four for each element.
constexpr int64_t kCallCost = 2'000'000;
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

// The host's work for the nodes, less that of calling the device and of copying to it and back.
int64_t saving_of(const Graph& graph, std::span<const Node> nodes, const std::vector<int>& uses) {
  const auto pass_over = [&](ValueId id) { return kElementCost * element_count(graph.values[id].shape); };
  int64_t saving = -kCallCost;
  std::map<ValueId, int> readers_outside;  // Of the values that it writes.
  std::set<ValueId> inputs;
  for (const Node& node : nodes) {
    for (const ValueId id : node.inputs) {
      if (readers_outside.contains(id)) {
        --readers_outside[id];
      } else if (id != kNoValue && !graph.values[id].constant && inputs.insert(id).second) {
        saving -= pass_over(id);
      }
    }
    for (const ValueId id : node.outputs) readers_outside[id] = uses[id];
    if (!operator_of(node).is_alias) saving += count_macs(graph, node) + pass_over(node.outputs[0]);
  }
  for (const auto& [id, readers] : readers_outside) saving -= readers > 0 ? pass_over(id) : 0;
  return saving;
}

}  // namespace

void move_islands_to_host(PlacedGraph& placed, std::span<const Runtime> runtimes) {
  const auto is_host = [](const Runtime& runtime) { return runtime.backend->works_in_host_memory(); };
  const auto host = std::ranges::find_if(runtimes, is_host);
  if (host == runtimes.end()) return;
  const std::vector<Stretch> stretches = find_stretches(placed);
  const std::vector<int> uses = placed.graph.count_uses();
  for (size_t s = 1; s + 1 < stretches.size(); ++s) {
    const auto [runtime, first, end] = stretches[s];
    const auto nodes = std::span(placed.graph.nodes).subspan(first, end - first);
    // Nothing is known of what a user's operator costs, nor whether the host has it. For packed weights the
    // host has only the plain kernel.
    if (std::ranges::any_of(
            nodes, [](const Node& node) { return node.call != nullptr || node.op == "PackedMatMul"; }))
      continue;
    if (runtime == nullptr || is_host(*runtime) || saving_of(placed.graph, nodes, uses) > 0) continue;
    for (Placement& placement : std::span(placed.placements).subspan(first, end - first)) {
      if (placement.runtime == nullptr) continue;
      placement.refuse(*runtime, "it is an island there, which would cost more to reach than it saves");
      placement.runtime = &*host;
    }
  }
}

}  // namespace staffa
