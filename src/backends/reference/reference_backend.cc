#include "backends/reference/reference_backend.h"

#include "base/stopwatch.h"

namespace staffa {
namespace {

class KernelSequence : public Executable {
 public:
  KernelSequence(std::span<const Node> nodes, std::vector<HostKernel> kernels)
      : nodes_(nodes), kernels_(std::move(kernels)) {}

  void run(Addresses addresses, Cost&) override {
    for (size_t i = 0; i < nodes_.size(); ++i) run_node(i, addresses);
  }

  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      node_costs[i].milliseconds += milliseconds_of([&] { run_node(i, addresses); });
    }
  }

  int64_t memory_bytes() const override {
    int64_t total = 0;
    for (const HostKernel& kernel : kernels_) total += kernel.memory_bytes;
    return total;
  }

 private:
  void run_node(size_t index, Addresses addresses) const {
    if (!kernels_[index].run) return;
    with_context([&] { return describe(nodes_[index]); },
                 [&] { kernels_[index].run(Operands(nodes_[index], addresses)); });
  }

  std::span<const Node> nodes_;
  std::vector<HostKernel> kernels_;
};

}  // namespace

std::unique_ptr<Executable> ReferenceBackend::compile(const Subgraph& subgraph) {
  std::vector<HostKernel> kernels(subgraph.nodes.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Node& node = subgraph.nodes[i];
    if (writes_nothing(subgraph.graph, node)) continue;
    kernels[i] =
        with_context([&] { return describe(node); }, [&] { return make_kernel(subgraph.graph, node); });
  }
  return std::make_unique<KernelSequence>(subgraph.nodes, std::move(kernels));
}

HostKernel ReferenceBackend::make_kernel(const Graph& graph, const Node& node) {
  return {operator_of(node).prepare(graph, node)};
}

}  // namespace staffa
