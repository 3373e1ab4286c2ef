// Runs float32 graphs on an OpenCL 1.2 device. It is written for Adreno, and needs no extension but
// cl_khr_fp16, and that only for half arithmetic.
#pragma once

#include "backends/opencl/device.h"
#include "backends/opencl/schedule.h"

namespace staffa {

class OpenClBackend : public Backend {
 public:
  // An empty `cache_folder` is the user's.
  OpenClBackend(opencl::Precision precision, const std::filesystem::path& cache_folder, Priority priority);

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override;
  std::unique_ptr<Executable> compile(const Subgraph& subgraph) override;
  bool works_in_host_memory() const override { return false; }
  bool has_priorities() const override { return device_->traits().has_priorities; }
  std::vector<std::string> notes() const override;

 private:
  std::shared_ptr<opencl::Device> device_;
  opencl::Target target_;
  opencl::Owned<cl_command_queue> queue_;
};

}  // namespace staffa
