// Runs each node's plain kernel on the calling thread.
#pragma once

#include "backends/backend.h"

namespace staffa {

struct HostKernel {
  Kernel run;
  int64_t memory_bytes = 0;
};

// A backend that runs on the host derives from it, and supplies faster kernels.
class ReferenceBackend : public Backend {
 public:
  std::optional<std::string> refusal(const Graph&, const Node&) const override { return std::nullopt; }
  std::unique_ptr<Executable> compile(const Subgraph& subgraph) override;
  bool works_in_host_memory() const override { return true; }

 protected:
  virtual HostKernel make_kernel(const Graph& graph, const Node& node);
};

}  // namespace staffa
