// The CPU's fast kernels.
#pragma once

#include "backends/cpu/workers.h"
#include "backends/reference/reference_backend.h"
#include "passes/matcher.h"

namespace staffa::cpu {

// The nodes of a subgraph, and the kernels that have been made for them.
class Fusion : public Matcher {
 public:
  explicit Fusion(const Subgraph& subgraph)
      : Matcher(subgraph.graph, subgraph.nodes), kernels_(subgraph.nodes.size()) {}

  // `kernel` does the work of a chain. It runs where the chain's last node stood.
  void take(const std::vector<const Node*>& chain, HostKernel kernel) {
    Matcher::take(chain);
    for (const Node* node : chain)
      kernels_[index_of(*node)] = {.method = "fused", .delay = chain.back() - node};
    kernel.delay = chain.back() - chain.front();
    kernels_[index_of(*chain.front())] = std::move(kernel);
  }
  std::vector<HostKernel> kernels() && { return std::move(kernels_); }

 private:
  std::vector<HostKernel> kernels_;
};

// Each of these takes the node, and those after it that it can, or does nothing.
void fuse_conv(Fusion& fusion, const Node& node, Workers& workers);
void fuse_attention(Fusion& fusion, const Node& node, Workers& workers);

HostKernel attention_kernel(const Graph& graph, const Node& core, Workers& workers);

// Each of these gives nothing for a node that it does not serve.
std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> elementwise_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> line_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> copy_kernel(const Graph& graph, const Node& node, Workers& workers);
// For float32 and for codes of either width.
std::optional<HostKernel> fused_attention_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> recurrent_kernel(const Graph& graph, const Node& node, Workers& workers);
// For 16-bit codes.
std::optional<HostKernel> wide_product_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> wide_kernel(const Graph& graph, const Node& node, Workers& workers);

}  // namespace staffa::cpu
