// The OpenCL library, opened at run time so that Staffa loads without one.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>

#include "base/fork.h"

// clang-format off
#define STAFFA_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) X(clCreateImage) \
  X(clCreateKernel) X(clCreateProgramWithBinary) X(clCreateProgramWithSource) X(clEnqueueFillBuffer) \
  X(clEnqueueCopyBuffer) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) \
  X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clFinish) X(clFlush) X(clGetDeviceIDs) \
  X(clGetDeviceInfo) X(clGetEventInfo) X(clGetEventProfilingInfo) X(clGetKernelWorkGroupInfo) \
  X(clGetPlatformIDs) X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue) \
  X(clReleaseContext) X(clReleaseEvent) X(clReleaseKernel) X(clReleaseMemObject) X(clReleaseProgram) \
  X(clRetainProgram) X(clSetKernelArg)
// clang-format on

namespace staffa::opencl {

struct Library {
  // Fails with kUnavailable and the places that were tried.
  static Library open();
  // A driver's threads and contexts do not survive a fork, so this fails in a child of a process that used
  // one.
  static void require_own_process();

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a member's name.
#define STAFFA_MEMBER(name) decltype(&::name) name = nullptr;
  STAFFA_OPENCL_FUNCTIONS(STAFFA_MEMBER)
#undef STAFFA_MEMBER
};

// An object of the driver's, with the function that releases it.
template <typename Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, cl_int(CL_API_CALL*)(Object)>;

// "CL_OUT_OF_RESOURCES (-5)".
std::string describe_error(cl_int code);

}  // namespace staffa::opencl
