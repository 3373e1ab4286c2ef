// A graph of ONNX Runtime's, by index, and the Staffa model for any part of it. It must not outlive that
// graph.
#pragma once

#include "boundary.h"

namespace staffa::ort {

using Indices = std::vector<int>;
constexpr int kAbsent = -1;

struct HostTensor {
  static HostTensor of(Ort::ConstValueInfo source);

  Ort::ConstValueInfo source;
  std::string name;
  staffa_type type = 0;                       // 0 where Staffa has no such type.
  std::optional<std::vector<int64_t>> shape;  // With -1 for an open size.
  bool is_constant = false;
  bool is_graph_output = false;
  int producer = kAbsent;
  Indices readers;
};

struct HostNode {
  Ort::ConstNode source;
  std::string name;  // No other node has it.
  std::string op;
  std::string domain;
  Indices inputs;  // With those that its subgraphs read, at the end.
  Indices outputs;
};

class HostGraph {
 public:
  explicit HostGraph(const OrtGraph* source);

  // In an order in which they can run.
  const std::vector<HostNode>& nodes() const { return nodes_; }
  const std::vector<HostTensor>& tensors() const { return tensors_; }

  // The tensors that these nodes write and that something else needs.
  Indices results_of(const Indices& members) const;
  // Fails with the reason. Constants larger than `largest_constant` bytes become inputs, and are not copied.
  Model build(const Indices& members, const Indices& results, size_t largest_constant = SIZE_MAX) const;

 private:
  int index_of(Ort::ConstValueInfo tensor);

  std::vector<HostNode> nodes_;
  std::vector<HostTensor> tensors_;
  std::map<std::string, int> indices_;
  int64_t opset_ = 0;
};

// A view of a dense tensor of ONNX Runtime's. It refers to `shape`, which it fills.
staffa_tensor view_of(const OrtValue* value, std::vector<int64_t>& shape);

}  // namespace staffa::ort
