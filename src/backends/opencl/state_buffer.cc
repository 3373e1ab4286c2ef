#include "backends/opencl/state_buffer.h"

namespace staffa::opencl {

StateBuffer::StateBuffer(Device& device, cl_command_queue queue, int64_t bytes)
    : device_(device), queue_(queue), bytes_(bytes) {
  const Library& cl = device.cl();
  cl_int code = CL_SUCCESS;
  memory_ = bind_to_process(std::make_unique<Owned<cl_mem>>(
      cl.clCreateBuffer(device.context(), CL_MEM_READ_WRITE, bytes_, nullptr, &code), cl.clReleaseMemObject));
  const cl_uchar zero = 0;
  if (code == CL_SUCCESS)
    code = cl.clEnqueueFillBuffer(queue, buffer(), &zero, sizeof(zero), 0, bytes_, 0, nullptr, nullptr);
  device.check(code, concat("allocate ", bytes, " bytes for a stream's state"));
}

void StateBuffer::access(const std::function<void(std::byte*)>& work) {
  const Library& cl = device_.cl();
  cl_int code = CL_SUCCESS;
  void* const mapped = cl.clEnqueueMapBuffer(queue_, buffer(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes_,
                                             0, nullptr, nullptr, &code);
  device_.check(code, "show a stream's state");
  const auto unmap = [&] {
    return cl.clEnqueueUnmapMemObject(queue_, buffer(), mapped, 0, nullptr, nullptr);
  };
  try {
    work(static_cast<std::byte*>(mapped));
  } catch (...) {
    unmap();
    throw;
  }
  device_.check(unmap(), "take a stream's state");
}

}  // namespace staffa::opencl
