// The CPU's fast kernels.
#pragma once

#include "backends/cpu/workers.h"
#include "backends/reference/reference_backend.h"

namespace staffa::cpu {

// The nodes of a subgraph, as the makers of fused kernels see them.
class Fusion {
 public:
  explicit Fusion(const Subgraph& subgraph);

  const Graph& graph() const { return graph_; }
  std::span<const Node> nodes() const { return nodes_; }
  bool is_taken(const Node& node) const { return taken_[index_of(node)]; }
  // Null unless one node alone reads the node's output, once, and no kernel has taken that reader.
  const Node* sole_reader(const Node& node) const;

  // `kernel` does the work of `group`, in which each node but the last feeds only the next. It runs in the
  // last one's turn.
  void take(const std::vector<const Node*>& group, HostKernel kernel);
  std::vector<HostKernel> kernels() && { return std::move(kernels_); }

 private:
  size_t index_of(const Node& node) const { return &node - nodes_.data(); }

  const Graph& graph_;
  std::span<const Node> nodes_;
  std::vector<int> uses_;
  std::vector<const Node*> readers_;
  std::vector<bool> taken_;
  std::vector<HostKernel> kernels_;
};

// Each of these takes the node, and those after it that it can, or does nothing.
void fuse_conv(Fusion& fusion, const Node& node, Workers& workers);
void fuse_attention(Fusion& fusion, const Node& node, Workers& workers);

// Each of these gives nothing for a node that it does not serve.
std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> elementwise_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> line_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> copy_kernel(const Graph& graph, const Node& node, Workers& workers);
// For 16-bit codes, and for the fixed-point LayerNorm.
std::optional<HostKernel> wide_product_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> wide_kernel(const Graph& graph, const Node& node, Workers& workers);

}  // namespace staffa::cpu
