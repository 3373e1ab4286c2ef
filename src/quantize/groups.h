// A tensor that only selects from another has its encoding, and one that only feeds a Concat has the
// Concat's, so that each is rounded once. A state's input has its output's. Such tensors form a group, whose
// leader's values decide the encoding.
#pragma once

#include "quantize/roles.h"

namespace staffa {

// Its output holds only elements of its inputs, and zeros.
bool only_moves(const Node& node);

// For each value its leader, or kNoValue when it has no encoding.
Values find_leaders(const Graph& graph, const Roles& roles);

}  // namespace staffa
