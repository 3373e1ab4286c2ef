// Which nodes of a source graph are needed, and in what order they can run.
#pragma once

#include <set>
#include <unordered_set>

#include "formats/onnx/source_graph.h"

namespace staffa::onnx {

struct NodeOrder {
  // The file's order, except where it has a node before its inputs.
  static NodeOrder of(const SourceGraph& graph, const std::vector<std::string>& outputs);

  std::vector<size_t> nodes;
  std::unordered_set<std::string> needed_tensors;
};

// The names that the node's subgraphs read from outside themselves.
std::set<std::string> captured_names(const SourceNode& node);

}  // namespace staffa::onnx
