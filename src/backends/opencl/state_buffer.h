// A stream's state in one buffer of the device's.
#pragma once

#include "backends/opencl/device.h"
#include "backends/state_memory.h"

namespace staffa::opencl {

class StateBuffer : public StateMemory {
 public:
  // The device and the queue outlive it.
  StateBuffer(Device& device, cl_command_queue queue, int64_t bytes);

  // That of a run whose subgraph has states.
  static StateBuffer& of(const StateBinding& binding) { return static_cast<StateBuffer&>(*binding.memory); }

  cl_mem buffer() const { return memory_->get(); }
  void access(const std::function<void(std::byte*)>& work) override;
  bool is_lost() const override { return is_inherited(memory_); }

 private:
  Device& device_;
  cl_command_queue queue_;
  size_t bytes_;
  ProcessBound<Owned<cl_mem>> memory_;
};

inline size_t start_of(const StateBinding& binding, const StatePlace& place) {
  return binding.start_of(place.part) + place.offset;
}

}  // namespace staffa::opencl
