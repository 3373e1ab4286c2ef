// The CPU's fast kernels. Each maker gives nothing for a node that it does not serve.
#pragma once

#include "backends/reference/reference_backend.h"
#include "base/thread_pool.h"

namespace staffa::cpu {

// The threads, and one block of working memory each, which all kernels share.
class Workers {
 public:
  explicit Workers(int threads) : pool_(threads), scratch_(threads) {}

  int count() const { return pool_.threads(); }
  void reserve_scratch(int64_t bytes);

  // Calls `task(index, scratch)` for every index below `tasks`.
  template <typename Task>
  void run(int64_t tasks, const Task& task) {
    pool_.run(tasks, [&](int64_t index, int thread) { task(index, scratch_[thread].data()); });
  }

  // Packed weights, which the plans for different shapes share. `pack()` runs unless a live plan has packed
  // the same constant under the same `settings`.
  template <typename Pack>
  auto packed(const Value& weights, Ints settings, const Pack& pack) {
    using Entry = std::pair<Tensor, decltype(pack())>;  // The tensor keeps its address from being used again.
    std::weak_ptr<const void>& slot = find_packed(weights, std::move(settings));
    auto entry = std::static_pointer_cast<const Entry>(slot.lock());
    if (entry == nullptr) slot = entry = std::make_shared<const Entry>(*weights.constant, pack());
    return std::shared_ptr<const decltype(pack())>(entry, &entry->second);
  }

 private:
  std::weak_ptr<const void>& find_packed(const Value& weights, Ints settings);

  std::map<Ints, std::weak_ptr<const void>> packed_;
  size_t next_sweep_ = 0;
  ThreadPool pool_;
  std::vector<AlignedBuffer> scratch_;
  int64_t scratch_bytes_ = 0;
};

std::optional<HostKernel> conv_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> depthwise_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers);
std::optional<HostKernel> add_kernel(const Graph& graph, const Node& node, Workers& workers);

// The first of those that serves the node.
std::optional<HostKernel> fast_kernel(const Graph& graph, const Node& node, Workers& workers);

}  // namespace staffa::cpu
