// A launch on the device: its kernel with every argument set, and its work-group size.
#pragma once

#include "backends/opencl/borders.h"
#include "backends/opencl/memory.h"
#include "backends/opencl/state_buffer.h"

namespace staffa::opencl {

class BoundKernel {
 public:
  // For a launch with much work, it times several work-group sizes, unless the cache has the best.
  BoundKernel(Device& device, const Launch& launch, Memory& memory, const SharedBorders& borders);

  // Sets the arguments that may change from run to run.
  void bind(const StateBinding& binding, const SharedBorders& borders);
  void enqueue(cl_command_queue queue) const { enqueue(queue, nullptr); }
  // The queue must be a timed one.
  Owned<cl_event> enqueue_timed(cl_command_queue queue) const;

 private:
  struct BorderArgument {
    cl_uint index;
    TensorArgument argument;
    cl_mem own;
    bool is_shared = false;
  };

  void set(cl_uint index, const auto& value) const;
  std::string set_arguments(const Launch& launch, Memory& memory, const SharedBorders& borders);
  void enqueue(cl_command_queue queue, cl_event* event) const;
  std::vector<Range> group_sizes() const;
  size_t fastest_of(const std::vector<Range>& sizes);

  Device& device_;
  Owned<cl_kernel> kernel_;
  std::map<cl_uint, StatePlace> states_;  // By the first of their arguments.
  std::vector<BorderArgument> borders_;
  Range items_;
  Range group_{1, 1};
};

// Of a command that has finished.
double milliseconds_of(Device& device, cl_event event);

}  // namespace staffa::opencl
