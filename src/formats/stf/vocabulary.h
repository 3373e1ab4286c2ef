// The attributes that a stored node may have. Any other may change what the node means, so it is refused.
#pragma once

#include "graph/graph.h"

namespace staffa::stf {

// The name of an attribute of `node` that the format does not have; null when there is none.
const std::string* find_unknown_attribute(const Node& node);

// Whether the node is a fixed-point layer with 16-bit weights. The graph need not have been verified.
bool multiplies_wide_weights(const Graph& graph, const Node& node);

// The first format that has everything in the graph.
uint32_t earliest_format(const Graph& graph);

}  // namespace staffa::stf
