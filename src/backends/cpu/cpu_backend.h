// Threaded SIMD kernels. A node that has none runs its plain kernel.
#pragma once

#include "backends/cpu/workers.h"
#include "backends/reference/reference_backend.h"

namespace staffa {

class CpuBackend : public ReferenceBackend {
 public:
  CpuBackend(WeightStore& store, int threads, const CoreSet& cores = {})
      : ReferenceBackend(store), workers_(store, threads, cores) {}

  bool claims(const Graph& graph, const Node& node) const override;

  std::string hardware() const override {
    return concat(workers_.tier_name(), " on ", workers_.count(), " threads");
  }

 protected:
  std::vector<HostKernel> make_fast_kernels(const Subgraph& subgraph) override;

 private:
  cpu::Workers workers_;
};

}  // namespace staffa
