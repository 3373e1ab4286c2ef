#include "backends/reference/reference_backend.h"

#include <algorithm>

#include "base/stopwatch.h"

namespace staffa {
namespace {

class KernelSequence : public Executable {
 public:
  KernelSequence(std::span<const Node> nodes, std::vector<HostKernel> kernels, const Deadline& deadline)
      : nodes_(nodes), kernels_(std::move(kernels)), deadline_(deadline) {
    for (size_t i = 0; i < kernels_.size(); ++i) {
      if (kernels_[i].run) order_.push_back(i);
    }
    std::ranges::sort(order_, {}, [&](size_t i) { return i + kernels_[i].delay; });
  }

  void run(Addresses addresses, Cost&) override {
    for (const size_t i : order_) run_node(i, addresses);
  }

  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    for (const size_t i : order_) {
      node_costs[i].milliseconds += milliseconds_of([&] { run_node(i, addresses); });
    }
  }

  int64_t memory_bytes() const override {
    int64_t total = 0;
    for (const HostKernel& kernel : kernels_) total += kernel.memory_bytes;
    return total;
  }

  NodeWork work_of(size_t node) const override { return {kernels_[node].method, kernels_[node].delay}; }

 private:
  void run_node(size_t index, Addresses addresses) const {
    deadline_.check();
    with_context([&] { return describe(nodes_[index]); },
                 [&] { kernels_[index].run(Operands(nodes_[index], addresses)); });
  }

  std::span<const Node> nodes_;
  std::vector<HostKernel> kernels_;
  const Deadline& deadline_;
  std::vector<size_t> order_;
};

}  // namespace

std::unique_ptr<Executable> ReferenceBackend::compile(const Subgraph& subgraph) {
  std::vector<HostKernel> kernels = make_fast_kernels(subgraph);
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Node& node = subgraph.nodes[i];
    if (!kernels[i].method.empty() || writes_nothing(subgraph.graph, node)) continue;
    kernels[i] = {with_context([&] { return describe(node); },
                               [&] { return operator_of(node).prepare(subgraph.graph, node); }),
                  "plain"};
  }
  return std::make_unique<KernelSequence>(subgraph.nodes, std::move(kernels), deadline);
}

}  // namespace staffa
