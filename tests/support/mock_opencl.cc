// Stands between Staffa and the real OpenCL library. It adds each call's name to the file MOCK_OPENCL_LOG,
// and goes wrong in the way that MOCK_OPENCL_FAULT names.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string_view>

namespace {

using Listener = void(CL_CALLBACK*)(const char*, const void*, size_t, void*);
Listener listener = nullptr;
void* listener_data = nullptr;

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("MOCK_OPENCL_FAULT");
  return fault != nullptr && fault == name;
}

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

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): OpenCL's
// names.
#pragma GCC visibility push(default)

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices, Listener notify, void* data, cl_int* code) {
  listener = notify;
  listener_data = data;
  // The platform comes first, and the real driver knows of nothing after it.
  if (properties[2] != 0) note((std::to_string(properties[2]) + "=" + std::to_string(properties[3])).c_str());
  const std::array<cl_context_properties, 3> known = {properties[0], properties[1], 0};
  return REAL(clCreateContext)(known.data(), count, devices, notify, data, code);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value, size_t* given) {
  const cl_int code = REAL(clGetDeviceInfo)(device, what, size, value, given);
  if (value == nullptr) return code;
  if (what == CL_DRIVER_VERSION && has_fault("another driver")) *static_cast<char*>(value) = '~';
  if (what == CL_DEVICE_IMAGE_SUPPORT && has_fault("no images")) std::memset(value, 0, size);
  if (what == CL_DEVICE_IMAGE_MAX_BUFFER_SIZE && has_fault("small images"))
    *static_cast<size_t*>(value) = 256;
  if (what == CL_DEVICE_EXTENSIONS && has_fault("priorities"))
    std::strncpy(static_cast<char*>(value), "cl_qcom_priority_hint", size);
  // The driver is then taken for a GPU's.
  if (what == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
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
  if (!has_fault("memory")) return REAL(clCreateBuffer)(context, flags, size, host, code);
  *code = complain("the heap is full", CL_MEM_OBJECT_ALLOCATION_FAILURE);
  return nullptr;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                     const cl_image_desc* description, void* host, cl_int* code) {
  return REAL(clCreateImage)(context, flags, format, description, host, code);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint waits, const cl_event* events,
                              cl_event* event) {
  if (has_fault("launch")) return complain("the device was reset", CL_OUT_OF_RESOURCES);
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
