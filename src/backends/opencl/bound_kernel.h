// A launch on the device: its kernel with every argument set, and its work-group size.
#pragma once

#include "backends/opencl/memory.h"
#include "backends/opencl/state_buffer.h"

namespace staffa::opencl {

class BoundKernel {
 public:
  // For a launch with much work, it times several work-group sizes, unless the cache has the best.
  BoundKernel(Device& device, cl_command_queue queue, const Launch& launch, Memory& memory);

  void bind_states(const StateBinding& binding) const;
  void enqueue() const { enqueue(nullptr); }
  Owned<cl_event> enqueue_timed() const;

 private:
  void enqueue(cl_event* event) const;
  std::vector<Range> group_sizes() const;
  size_t fastest_of(const std::vector<Range>& sizes);

  Device& device_;
  cl_command_queue queue_;
  Owned<cl_kernel> kernel_;
  std::map<cl_uint, StatePlace> states_;  // By the first of their arguments.
  Range items_;
  Range group_{1, 1};
};

// Of a command that has finished.
double milliseconds_of(Device& device, cl_event event);

}  // namespace staffa::opencl
