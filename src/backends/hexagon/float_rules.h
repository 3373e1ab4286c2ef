// The DSP's rules for nodes on float32. They serve models whose weights alone are quantised.
#pragma once

#include "backends/hexagon/rules.h"

namespace staffa::hexagon {

// Null when the DSP has no kernel for the node as it is.
Rule find_float_rule(const Graph& graph, const Node& node);

}  // namespace staffa::hexagon
