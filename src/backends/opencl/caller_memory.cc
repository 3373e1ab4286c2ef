#include "backends/opencl/caller_memory.h"

#include "base/pages.h"

namespace staffa::opencl {
namespace {

// A kernel may read this far past a tensor's end.
constexpr size_t kOverreach = Schedule::kWidestTile * sizeof(float);
static_assert(kOverreach <= DeviceBuffer::kSlack);

cl_mem wrap_in_buffer(const Device& device, const DeviceBuffer& memory, size_t bytes) {
  const DeviceTraits& traits = device.traits();
  if (bytes + traits.import_padding.value_or(0) > memory.room() ||
      reinterpret_cast<uintptr_t>(memory.data()) % page_bytes() != 0)
    return nullptr;
  const auto create = [&](cl_mem_flags flags, void* host) {
    return device.cl().clCreateBuffer(device.context(), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR | flags,
                                      bytes, host, nullptr);
  };
  if (!traits.import_padding) return traits.shares_host_memory ? create(0, memory.data()) : nullptr;
  // An Adreno avoids the copy only through its own extension, which takes a dma-buf under ION's name.
  if (memory.descriptor() < 0) return nullptr;
  cl_mem_ion_host_ptr import = {
      {CL_MEM_ION_HOST_PTR_QCOM, CL_MEM_HOST_WRITEBACK_QCOM}, memory.descriptor(), memory.data()};
  return create(CL_MEM_EXT_HOST_PTR_QCOM, &import);
}

}  // namespace

CallerMemory::CallerMemory(std::shared_ptr<Device> device, const DeviceBuffer& memory, size_t bytes)
    : device_(std::move(device)),
      bytes_(bytes),
      queue_(device_->make_queue()),
      buffer_(wrap_in_buffer(*device_, memory, bytes + kOverreach), device_->cl().clReleaseMemObject) {
  // The caller wrote it before it was mapped. Unmapping it for the first run then shows that to the device.
  if (buffer_ != nullptr && (give_to_host(queue_.get(), nullptr) != CL_SUCCESS ||
                             device_->cl().clFinish(queue_.get()) != CL_SUCCESS)) {
    mapped_ = nullptr;
    buffer_.reset();
  }
}

CallerMemory::~CallerMemory() {
  give_to_device(queue_.get());
  device_->cl().clFinish(queue_.get());
}

CallerMemory* CallerMemory::claim(const std::shared_ptr<Device>& device, const std::byte* data,
                                  const DeviceTensor& tensor, std::span<const TensorArgument> uses) {
  const auto bytes = static_cast<size_t>(tensor.count * size_of(tensor.type));
  CallerBuffer* const buffer = CallerBuffer::filled_by(data, bytes);
  if (buffer == nullptr) return nullptr;
  auto& memory = static_cast<CallerMemory&>(buffer->attachment_of(
      device.get(), [&] { return std::make_unique<CallerMemory>(device, buffer->memory(), bytes); }));
  if (memory.buffer_ == nullptr || memory.is_claimed_.exchange(true)) return nullptr;
  try {
    for (const TensorArgument& use : uses) memory.object_for(tensor.type, use);
  } catch (const Error&) {
    // The driver has no such image over this memory. It stays claimed, so that no run tries again.
    return nullptr;
  }
  return &memory;
}

cl_mem CallerMemory::object_for(Type type, const TensorArgument& argument) {
  return views_.find(*device_, buffer_.get(), type, static_cast<int64_t>(bytes_ + kOverreach) / size_of(type),
                     argument);
}

cl_int CallerMemory::give_to_device(cl_command_queue queue) {
  if (mapped_ == nullptr) return CL_SUCCESS;
  const cl_int code =
      device_->cl().clEnqueueUnmapMemObject(queue, buffer_.get(), mapped_, 0, nullptr, nullptr);
  if (code == CL_SUCCESS) mapped_ = nullptr;
  return code;
}

cl_int CallerMemory::give_to_host(cl_command_queue queue, cl_event* event) {
  cl_int code = CL_SUCCESS;
  if (mapped_ == nullptr) {
    mapped_ = device_->cl().clEnqueueMapBuffer(queue, buffer_.get(), CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                               bytes_, 0, nullptr, event, &code);
  }
  return code;
}

}  // namespace staffa::opencl
