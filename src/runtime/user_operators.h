// Chooses the runtime of each user-defined operator. That comes before layout and lowering, since its
// tensors' types depend on the core.
#pragma once

#include "runtime/placement.h"

namespace staffa {

// Turns each Udo node that a runtime takes into a UdoCall, between the conversions that it needs.
void arrange_user_operators(Graph& graph, std::span<const Runtime> runtimes);

// After placement: where a float32 operator lies within a quantised stretch on the DSP, the conversions
// around it move there too, so that the stretch stays one call.
void join_user_operators(PlacedGraph& placed);

// What `arrange_user_operators` chose for the node; nothing for any other kind of node.
std::optional<Placement> arranged_placement(const Node& node, std::span<const Runtime> runtimes);

}  // namespace staffa
