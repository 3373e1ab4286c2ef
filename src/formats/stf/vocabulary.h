// The attributes that a stored node may have. Any other may change what the node means, so it is refused.
#pragma once

#include "graph/graph.h"

namespace staffa::stf {

// The name of an attribute of `node` that the format does not have; null when there is none.
const std::string* find_unknown_attribute(const Node& node);

}  // namespace staffa::stf
