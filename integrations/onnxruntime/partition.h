// Groups the nodes that Staffa takes into parts, each of which ONNX Runtime fuses into one node.
#pragma once

#include "host_graph.h"

namespace staffa::ort {

// No path leaves a part and comes back to it. Each part's nodes are in order. It also unclaims the nodes that
// only serve one of ONNX Runtime's, such as the DequantizeLinear of its weights.
std::vector<Indices> partition(const HostGraph& graph, std::vector<bool>& claimed);

}  // namespace staffa::ort
