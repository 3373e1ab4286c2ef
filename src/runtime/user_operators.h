// Chooses the runtime of each user-defined operator. That comes before layout and lowering, since its
// tensors' types depend on the core.
#pragma once

#include "runtime/placement.h"

namespace staffa {

// Turns each Udo node that a runtime takes into a UdoCall, between the conversions that it needs.
void arrange_user_operators(Graph& graph, std::span<const Runtime> runtimes);

// What that chose for the node; nothing for any other kind of node.
std::optional<Placement> arranged_placement(const Node& node, std::span<const Runtime> runtimes);

}  // namespace staffa
