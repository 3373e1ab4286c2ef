#include "backends/cpu/kernels.h"

namespace staffa::cpu {

Fusion::Fusion(const Subgraph& subgraph)
    : graph_(subgraph.graph),
      nodes_(subgraph.nodes),
      uses_(graph_.count_uses()),
      readers_(graph_.values.size()),
      taken_(nodes_.size()),
      kernels_(nodes_.size()) {
  for (const Node& node : nodes_) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) readers_[id] = &node;
    }
  }
}

const Node* Fusion::sole_reader(const Node& node) const {
  const Node* reader = readers_[node.outputs[0]];
  return uses_[node.outputs[0]] == 1 && reader != nullptr && !is_taken(*reader) ? reader : nullptr;
}

void Fusion::take(const std::vector<const Node*>& group, HostKernel kernel) {
  for (const Node* node : group) {
    taken_[index_of(*node)] = true;
    kernels_[index_of(*node)] = {.method = "fused", .delay = group.back() - node};
  }
  kernel.delay = group.back() - group.front();
  kernels_[index_of(*group.front())] = std::move(kernel);
}

}  // namespace staffa::cpu
