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

std::optional<HostKernel> fast_kernel(const Graph& graph, const Node& node, Workers& workers) {
  for (const auto make : {depthwise_kernel, conv_kernel, matmul_kernel, pool_kernel, add_kernel}) {
    if (std::optional<HostKernel> kernel = make(graph, node, workers)) return kernel;
  }
  return std::nullopt;
}

}  // namespace cpu
}  // namespace staffa
