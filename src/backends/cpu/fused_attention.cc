#include "backends/cpu/kernels.h"

namespace staffa::cpu {

std::optional<HostKernel> fused_attention_kernel(const Graph&, const Node&, Workers&) { return std::nullopt; }

}  // namespace staffa::cpu
