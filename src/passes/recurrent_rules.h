// What the quantiser and lowering must know of recurrent layers in fixed point. Each function has a node
// whose operator is Recurrent, unless it takes a whole graph.
#pragma once

#include "graph/graph.h"

namespace staffa {

// No row of one plane of the weights may add up to more steps, so that its sum fits in 32 bits.
constexpr int64_t kMostRecurrentMass = UINT16_MAX;

// Why no encodings could give the layer a fixed-point form. Nothing where some can.
std::optional<std::string> why_recurrence_needs_floats(const Graph& graph, const Node& node);

// Gives constant codes for each first state that is left out, or is a float32 constant.
void encode_first_states(Graph& graph);

}  // namespace staffa
