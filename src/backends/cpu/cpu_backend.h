// Threaded SIMD kernels. A node that has none runs its plain kernel.
#pragma once

#include "backends/cpu/kernels.h"

namespace staffa {

class CpuBackend : public ReferenceBackend {
 public:
  explicit CpuBackend(int threads) : workers_(threads) {}

 protected:
  HostKernel make_kernel(const Graph& graph, const Node& node) override;

 private:
  cpu::Workers workers_;
};

}  // namespace staffa
