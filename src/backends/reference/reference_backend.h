// Runs each node's plain kernel on the calling thread.
#pragma once

#include "backends/backend.h"

namespace staffa {

struct HostKernel {
  Kernel run;
  std::string_view method;  // This and `delay` are as in NodeWork.
  int64_t memory_bytes = 0;
  int64_t delay = 0;
};

// A backend that runs on the host derives from it, and supplies faster kernels.
class ReferenceBackend : public Backend {
 public:
  using Backend::Backend;

  BackendTraits traits() const override { return {.works_in_host_memory = true}; }
  Verdict judge(const Graph&, const Node&) const override { return {}; }
  std::unique_ptr<Executable> compile(const Subgraph& subgraph) override;

 protected:
  // One for each node. Where one has no `method`, the plain kernel runs.
  virtual std::vector<HostKernel> make_fast_kernels(const Subgraph& subgraph) {
    return std::vector<HostKernel>(subgraph.nodes.size());
  }
};

}  // namespace staffa
