// The inputs and outputs of a schedule that need no copy in a run whose caller keeps them in shared buffers.
#pragma once

#include "backends/opencl/caller_memory.h"

namespace staffa::opencl {

class SharedBorders {
 public:
  SharedBorders(std::shared_ptr<Device> device, const Schedule& schedule);

  // Finds those that lie in such buffers now, and hands them to the device.
  void begin_run(cl_command_queue queue, Addresses addresses);
  // Hands back any that the device still has, and waits for the queue. Gives the first error.
  cl_int end_run(cl_command_queue queue);

  bool may_share(TensorId id) const { return borders_.contains(id); }
  // These two give null unless the tensor is used where it lies in this run.
  CallerMemory* memory_of(TensorId id) const;
  cl_mem object_for(const TensorArgument& argument) const;

 private:
  struct Border {
    ValueId value;
    DeviceTensor tensor;
    std::vector<TensorArgument> uses{};
    CallerMemory* memory = nullptr;
  };

  std::shared_ptr<Device> device_;
  std::map<TensorId, Border> borders_;
};

}  // namespace staffa::opencl
