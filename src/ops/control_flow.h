// The operators that run subgraphs. What a subgraph reads from outside comes as its last inputs, the
// captures, which are also the node's last inputs.
//
// If(condition, captures...) has the subgraphs then and else. `specialize` puts the chosen one in its place.
// Loop(trip count, condition, carried..., captures...) has a body from (iteration, condition, carried...,
// captures...) to (condition, carried..., stacked...).  The runtime drives it.
#pragma once

#include "ops/operator.h"

namespace staffa {

// The index of the node's first captured input.
size_t first_capture(const Node& node);

// Fails unless the node's subgraphs fit its inputs and outputs, in number and type.
void check_subgraphs(const Graph& graph, const Node& node);

}  // namespace staffa
