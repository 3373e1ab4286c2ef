// How long each value's bytes must be kept.
#pragma once

#include <span>

#include "graph/graph.h"

namespace staffa {

// For each value, the index in `nodes` of the last one that writes or reads it, directly or through an
// alias. It is -1 for a value that none of them touches. `delays`, when given, say how many nodes later each
// one reads its inputs.
std::vector<int64_t> last_uses(const Graph& graph, std::span<const Node> nodes,
                               std::span<const int64_t> delays = {});

}  // namespace staffa
