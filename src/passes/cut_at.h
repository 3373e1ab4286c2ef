// The counterpart of `select_outputs`, for a graph's inputs.
#pragma once

#include "graph/graph.h"

namespace staffa {

// Makes the named tensors inputs, and drops the nodes and the inputs that no output then needs.
void cut_at(Graph& graph, const std::vector<std::string>& names);

}  // namespace staffa
