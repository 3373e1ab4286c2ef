// A user-defined operator on the device. It enqueues its own work, with the session's context and queue.
#pragma once

#include "backends/opencl/memory.h"
#include "udo/operation.h"
#include "udo/program_cache.h"

namespace staffa::opencl {

class UserKernel : private udo::ProgramCache {
 public:
  UserKernel(Device& device, cl_command_queue queue, const Launch& launch, Memory& memory);

  void enqueue();
  // It waits for the device, before and after.
  double milliseconds_of_a_run();

 private:
  struct Buffer {
    cl_mem memory;
    SnpeUdo_GpuTensorData_t handle;
    size_t bytes_to_clear;
  };

  cl_program find(const std::string& name) override;
  void store(const std::string& name, cl_program program) override;

  Device& device_;
  std::string key_prefix_;
  SnpeUdo_GpuOpFactoryInfrastructure_t infrastructure_;
  std::deque<Buffer> buffers_;
  std::optional<udo::Operation> operation_;
};

}  // namespace staffa::opencl
