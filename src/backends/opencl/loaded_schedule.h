// A schedule on the device. A run queues all its transfers and kernels, and waits once.
#pragma once

#include "backends/opencl/device.h"
#include "backends/opencl/schedule.h"

namespace staffa::opencl {

std::unique_ptr<Executable> load(Device& device, cl_command_queue queue, const Subgraph& subgraph,
                                 Schedule schedule);

}  // namespace staffa::opencl
