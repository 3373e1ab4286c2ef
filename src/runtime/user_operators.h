// Chooses the runtime of each user-defined operator. That comes before layout and lowering, since its
// tensors' types depend on the core.
#pragma once

#include "runtime/placement.h"

namespace staffa {

// What was decided about users' operators, by the numbers of their nodes.
struct UserArrangement {
  // Whether the node only brings a tensor into an operator's layout, or back.
  bool changes_layout(const Node& node) const { return transposes.contains(node.id); }
  bool has(const Node& node) const { return udo::is_user_defined(node) || changes_layout(node); }

  std::map<NodeId, Placement> placements;
  std::set<NodeId> transposes;
};

// Turns each Udo node that a runtime takes into a UdoCall, between the conversions that it needs.
UserArrangement arrange_user_operators(Graph& graph, std::span<const Runtime> runtimes);

// After placement: where a float32 operator lies within a quantised stretch on a device, the conversions
// around it move there too if the device has them, so that the stretch stays one call.
void join_user_operators(PlacedGraph& placed);

}  // namespace staffa
