#include "backends/cpu/cpu_backend.h"

namespace staffa {

HostKernel CpuBackend::make_kernel(const Graph& graph, const Node& node) {
  std::optional<HostKernel> fast = cpu::fast_kernel(graph, node, workers_);
  return fast ? std::move(*fast) : ReferenceBackend::make_kernel(graph, node);
}

namespace cpu {

void Workers::reserve_scratch(int64_t bytes) {
  if (bytes <= scratch_bytes_) return;
  std::vector<AlignedBuffer> larger(pool_.threads());
  for (AlignedBuffer& buffer : larger) buffer = AlignedBuffer(bytes);
  scratch_ = std::move(larger);
  scratch_bytes_ = bytes;
}

std::weak_ptr<const void>& Workers::find_packed(const Value& weights, Ints settings) {
  if (packed_.size() >= next_sweep_) {
    std::erase_if(packed_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * packed_.size() + 1;
  }
  Ints key = {reinterpret_cast<intptr_t>(weights.constant->bytes().data()),
              static_cast<int64_t>(weights.type), std::ssize(weights.shape), std::ssize(settings)};
  key.insert(key.end(), weights.shape.begin(), weights.shape.end());
  key.insert(key.end(), settings.begin(), settings.end());
  if (weights.encoding) {
    key.insert(key.end(), weights.encoding->zero_points.begin(), weights.encoding->zero_points.end());
  }
  return packed_[key];
}

std::optional<HostKernel> fast_kernel(const Graph& graph, const Node& node, Workers& workers) {
  for (const auto make : {depthwise_kernel, conv_kernel, matmul_kernel, pool_kernel, add_kernel}) {
    if (std::optional<HostKernel> kernel = make(graph, node, workers)) return kernel;
  }
  return std::nullopt;
}

}  // namespace cpu
}  // namespace staffa
