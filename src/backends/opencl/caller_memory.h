// A caller's buffer as an OpenCL buffer, which kernels read and write where it lies.
// OpenCL lets the host touch such memory only while it is mapped, so it is mapped at all times except in a
// run.
#pragma once

#include <atomic>

#include "backends/caller_buffer.h"
#include "backends/opencl/image_views.h"

namespace staffa::opencl {

class CallerMemory : public CallerBuffer::Attachment {
 public:
  // The memory of this tensor, ready for each of its `uses`, and the caller's alone until `release`. Null if
  // the tensor has to be copied.
  static CallerMemory* claim(const std::shared_ptr<Device>& device, const std::byte* data,
                             const DeviceTensor& tensor, std::span<const TensorArgument> uses);
  // Once the queue has finished.
  void release() { is_claimed_ = false; }

  CallerMemory(std::shared_ptr<Device> device, const DeviceBuffer& memory, size_t bytes);
  ~CallerMemory() override;

  cl_mem object_for(Type type, const TensorArgument& argument);
  // These two do not wait, and do nothing if that side has it already.
  cl_int give_to_device(cl_command_queue queue);
  cl_int give_to_host(cl_command_queue queue, cl_event* event);

 private:
  std::shared_ptr<Device> device_;
  size_t bytes_;
  Owned<cl_command_queue> queue_;  // The buffer may outlive every session.
  Owned<cl_mem> buffer_;           // Null if the driver cannot use this memory.
  ImageViews views_;
  void* mapped_ = nullptr;
  std::atomic<bool> is_claimed_ = false;
};

}  // namespace staffa::opencl
