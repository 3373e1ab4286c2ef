// Runs float32 graphs on an OpenCL 1.2 device. It is written for Adreno, and needs no extension but
// cl_khr_fp16, and that only for half arithmetic.
#pragma once

#include "backends/opencl/device.h"
#include "backends/opencl/schedule.h"

namespace staffa {

class OpenClBackend : public Backend {
 public:
  // An empty `cache_folder` is the user's.
  OpenClBackend(WeightStore& store, opencl::Precision precision, const std::filesystem::path& cache_folder,
                Priority priority, opencl::Power power);

  BackendTraits traits() const override {
    return {.reorders_floats = true,
            .call_cost = kDeviceCallCost,
            .has_priorities = driver_->device->traits().has_priorities,
            .keeps_state = true};
  }
  bool widens(const Graph& graph, const Node& node, const Value& codes) const override;
  Verdict judge(const Graph& graph, const Node& node) const override;
  std::unique_ptr<Executable> compile(const Subgraph& subgraph) override;
  std::unique_ptr<StateMemory> make_state(int64_t bytes) override;
  std::string hardware() const override {
    return driver_->device->traits().name + ", " + driver_->device->traits().driver;
  }
  std::vector<std::string> notes() const override;

 private:
  class Widening;
  struct Driver {
    std::shared_ptr<opencl::Device> device;
    opencl::Owned<cl_command_queue> queue = device->make_queue();
  };

  ProcessBound<Driver> driver_;
  opencl::Target target_;
};

}  // namespace staffa
