// Decides which of a plain ONNX graph's nodes the provider takes.
#pragma once

#include "host_graph.h"
#include "options.h"

namespace staffa::ort {

struct Claim {
  Indices nodes;
  Model model;
};

// It logs why each other node is left to ONNX Runtime.
std::vector<Claim> claim_nodes(const HostGraph& graph, const Options& options, const OrtLogger* logger);

}  // namespace staffa::ort
