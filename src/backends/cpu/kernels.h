// The CPU's fast kernels.
#pragma once

#include <set>

#include "backends/cpu/workers.h"
#include "backends/reference/reference_backend.h"
#include "passes/matcher.h"

namespace staffa::cpu {

// The nodes of a subgraph, and the kernels that have been made for them.
class Fusion : public Matcher {
 public:
  explicit Fusion(const Subgraph& subgraph)
      : Matcher(subgraph.graph, subgraph.nodes), kernels_(subgraph.nodes.size()) {}

  // `kernel` does the work of a chain. It runs where the chain's last node stood, or else where `writer`
  // does, into whose output it then writes its result.
  void take(const std::vector<const Node*>& chain, HostKernel kernel, const Node* writer = nullptr) {
    Matcher::take(chain);
    if (writer == nullptr) writer = chain.back();
    for (const Node* node : chain) kernels_[index_of(*node)] = {.method = "fused", .delay = writer - node};
    kernel.delay = writer - chain.front();
    kernels_[index_of(*chain.front())] = std::move(kernel);
    if (writer != chain.back()) in_place_.insert(chain.back()->outputs[0]);
  }
  bool is_written_in_place(ValueId id) const { return in_place_.contains(id); }
  std::vector<HostKernel> kernels() && { return std::move(kernels_); }

 private:
  std::vector<HostKernel> kernels_;
  std::set<ValueId> in_place_;
};

// Each of these takes the node, and those after it that it can, or does nothing.
void fuse_layers(Fusion& fusion, const Node& node, Workers& workers);
void fuse_copies(Fusion& fusion, const Node& node, Workers& workers);
void fuse_attention(Fusion& fusion, const Node& node, Workers& workers);

HostKernel attention_kernel(const Graph& graph, const Node& core, Workers& workers);

// Each of these gives nothing for a node that it does not serve.
std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> broadcast_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> line_kernel(const Graph& graph, const Node& node, Workers& workers);
// For float32 and for codes of either width.
std::optional<HostKernel> fused_attention_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> recurrent_kernel(const Graph& graph, const Node& node, Workers& workers);

}  // namespace staffa::cpu
