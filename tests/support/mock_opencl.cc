// Stands between Staffa and the real OpenCL library. It adds each call's name to the file MOCK_OPENCL_LOG,
// and goes wrong in the way that MOCK_OPENCL_FAULT names. With "adreno", it has that GPU's extensions.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>

namespace {

constexpr cl_uint kRowAlignment = 16;

using Listener = void(CL_CALLBACK*)(const char*, const void*, size_t, void*);
Listener listener = nullptr;
void* listener_data = nullptr;

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("MOCK_OPENCL_FAULT");
  return fault != nullptr && fault == name;
}

bool is_adreno() { return has_fault("adreno") || has_fault("adreno that imports nothing"); }

void note(const char* line) {
  if (const char* path = std::getenv("MOCK_OPENCL_LOG")) std::ofstream(path, std::ios::app) << line << '\n';
}

template <typename Function>
Function* real(Function*, const char* name) {
  note(name);
  return reinterpret_cast<Function*>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name));
}
#define REAL(name) real(name, #name)

cl_int complain(const char* message, cl_int code) {
  listener(message, nullptr, 0, listener_data);
  return code;
}

// PoCL has no 2-D image over a buffer, but its buffers are host memory, which an image can use.
cl_mem image_over_rows(cl_context context, const cl_image_format* format, cl_image_desc description,
                       cl_int* code) {
  note("2-D-view");
  cl_mem buffer = std::exchange(description.buffer, nullptr);
  cl_device_id device = nullptr;
  REAL(clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), static_cast<void*>(&device),
                         nullptr);
  cl_command_queue queue = REAL(clCreateCommandQueue)(context, device, 0, code);
  void* const memory = REAL(clEnqueueMapBuffer)(queue, buffer, CL_TRUE, CL_MAP_READ, 0,
                                                description.image_row_pitch * description.image_height, 0,
                                                nullptr, nullptr, code);
  REAL(clEnqueueUnmapMemObject)(queue, buffer, memory, 0, nullptr, nullptr);
  REAL(clFinish)(queue);
  REAL(clReleaseCommandQueue)(queue);
  if (description.image_width % kRowAlignment != 0) {
    *code = CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    return nullptr;
  }
  return REAL(clCreateImage)(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, format, &description, memory,
                             code);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): OpenCL's
// names.
#pragma GCC visibility push(default)

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices, Listener notify, void* data, cl_int* code) {
  listener = notify;
  listener_data = data;
  // The platform comes first, and the real driver knows of nothing after it.
  for (size_t i = 2; properties[i] != 0; i += 2)
    note((std::to_string(properties[i]) + "=" + std::to_string(properties[i + 1])).c_str());
  const std::array<cl_context_properties, 3> known = {properties[0], properties[1], 0};
  return REAL(clCreateContext)(known.data(), count, devices, notify, data, code);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value, size_t* given) {
  if (what == CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM && is_adreno()) {
    *static_cast<size_t*>(value) = 64;
    return CL_SUCCESS;
  }
  const cl_int code = REAL(clGetDeviceInfo)(device, what, size, value, given);
  if (value == nullptr) return code;
  if (what == CL_DRIVER_VERSION && has_fault("another driver")) *static_cast<char*>(value) = '~';
  if (what == CL_DEVICE_IMAGE_SUPPORT && has_fault("no images")) std::memset(value, 0, size);
  if (what == CL_DEVICE_IMAGE_MAX_BUFFER_SIZE && has_fault("small images"))
    *static_cast<size_t*>(value) = 256;
  if (what == CL_DEVICE_EXTENSIONS && has_fault("priorities"))
    std::strncpy(static_cast<char*>(value), "cl_qcom_priority_hint", size);
  if (what == CL_DEVICE_EXTENSIONS && is_adreno()) {
    std::strncpy(static_cast<char*>(value),
                 "cl_qcom_perf_hint cl_qcom_ext_host_ptr cl_khr_image2d_from_buffer", size);
  }
  if (what == CL_DEVICE_IMAGE_PITCH_ALIGNMENT_KHR && is_adreno())
    *static_cast<cl_uint*>(value) = kRowAlignment;
  if (what == CL_DEVICE_IMAGE2D_MAX_HEIGHT && has_fault("small images")) *static_cast<size_t*>(value) = 16;
  if (what == CL_DEVICE_HOST_UNIFIED_MEMORY && has_fault("memory of its own")) std::memset(value, 0, size);
  // The driver is then taken for a GPU's.
  if (what == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  return code;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* code) {
  if ((properties & CL_QUEUE_PROFILING_ENABLE) != 0) note("timed-queue");
  return REAL(clCreateCommandQueue)(context, device, properties, code);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                                size_t size, void* value, size_t* given) {
  const cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, given);
  if (what == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
    *static_cast<size_t*>(value) = is_adreno() ? 128 : 64;
  return code;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* sizes, cl_int* code) {
  const char* broken = "#error the compiler's own words";
  return REAL(clCreateProgramWithSource)(context, count, has_fault("build") ? &broken : texts, sizes, code);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* sizes, const unsigned char** binaries, cl_int* statuses,
                                     cl_int* code) {
  *code = CL_INVALID_BINARY;
  if (has_fault("stale binaries")) return nullptr;
  return REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses, code);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* code) {
  if ((flags & CL_MEM_EXT_HOST_PTR_QCOM) != 0) {
    const auto& import = *static_cast<cl_mem_ion_host_ptr*>(host);
    if (!has_fault("adreno") || import.ext_host_ptr.allocation_type != CL_MEM_ION_HOST_PTR_QCOM ||
        fcntl(import.ion_filedesc, F_GETFD) < 0)
      return nullptr;
    note("import");
    flags &= ~cl_mem_flags{CL_MEM_EXT_HOST_PTR_QCOM};
    host = import.ion_hostptr;
  }
  if (!has_fault("memory")) return REAL(clCreateBuffer)(context, flags, size, host, code);
  *code = complain("the heap is full", CL_MEM_OBJECT_ALLOCATION_FAILURE);
  return nullptr;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                     const cl_image_desc* description, void* host, cl_int* code) {
  if (description->image_type == CL_MEM_OBJECT_IMAGE2D) {
    if (description->buffer != nullptr && is_adreno())
      return image_over_rows(context, format, *description, code);
    note("2-D-image");
  }
  return REAL(clCreateImage)(context, flags, format, description, host, code);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint waits, const cl_event* events,
                              cl_event* event) {
  if (has_fault("launch")) return complain("the device was reset", CL_OUT_OF_RESOURCES);
  note(("group:" + std::to_string(group[0]) + "x" + std::to_string(group[1])).c_str());
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, waits, events, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                           void* host, cl_uint waits, const cl_event* events, cl_event* event) {
  if (blocks != 0) note("wait");
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, host, waits, events, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                            const void* host, cl_uint waits, const cl_event* events, cl_event* event) {
  if (blocks != 0) note("wait");
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, host, waits, events, event);
}

cl_int clFlush(cl_command_queue queue) { return REAL(clFlush)(queue); }

cl_int clFinish(cl_command_queue queue) {
  note("wait");
  return REAL(clFinish)(queue);
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void* value, size_t* given) {
  if (!has_fault("dropped commands")) return REAL(clGetEventInfo)(event, what, size, value, given);
  *static_cast<cl_int*>(value) = complain("the device was reset", CL_OUT_OF_RESOURCES);
  return CL_SUCCESS;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t size, void* value,
                               size_t* given) {
  return REAL(clGetEventProfilingInfo)(event, what, size, value, given);
}

#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
