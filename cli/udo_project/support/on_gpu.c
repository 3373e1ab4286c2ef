#include <stdio.h>

#include "udo_core.h"

static const SnpeUdo_GpuInfrastructure_t* host;

UdoStatus SnpeUdo_initImplLibrary(void* global_infrastructure) {
  host = global_infrastructure;
  return host != NULL ? SNPE_UDO_NO_ERROR : SNPE_UDO_INVALID_ARGUMENT;
}

cl_mem udo_buffer(const UdoTensor* tensor) {
  return udo_is_absent(tensor) ? NULL : ((const SnpeUdo_GpuTensorData_t*)tensor->tensorData)->mem[0];
}

cl_command_queue udo_queue(const UdoNode* node) {
  return ((const SnpeUdo_GpuOpFactoryInfrastructure_t*)node->infrastructure)->commandQueue;
}

cl_mem udo_constant_buffer(UdoNode* node, void* data, size_t bytes) {
  const SnpeUdo_GpuOpFactoryInfrastructure_t* session = node->infrastructure;
  for (size_t i = 0; i < sizeof(node->constants) / sizeof(cl_mem); ++i) {
    if (node->constants[i] != NULL) continue;
    return node->constants[i] =
               clCreateBuffer(session->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, data, NULL);
  }
  return NULL;
}

/* The interface has no way to pass a message on, so the compiler's is printed. */
static cl_program compile(const UdoNode* node, cl_context context, const char* source) {
  static char log[1 << 16];
  cl_device_id device = NULL;
  clGetCommandQueueInfo(udo_queue(node), CL_QUEUE_DEVICE, sizeof(cl_device_id), (void*)&device, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (program == NULL || clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS) return program;
  if (clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof(log), log, NULL) == CL_SUCCESS)
    fprintf(stderr, "%s\n", log);
  clReleaseProgram(program);
  return NULL;
}

UdoStatus udo_make_kernel(UdoNode* node, const char* name, const char* source) {
  const SnpeUdo_GpuOpFactoryInfrastructure_t* session = node->infrastructure;
  cl_program program = NULL;
  if (host->SnpeUdo_getProgram(session->programCache, name, &program) != SNPE_UDO_NO_ERROR) {
    program = compile(node, session->context, source);
    if (program == NULL) return SNPE_UDO_UNKNOWN_ERROR;
    host->SnpeUdo_storeProgram(session->programCache, name, program);
  }
  node->kernel = clCreateKernel(program, name, NULL);
  clReleaseProgram(program);
  return node->kernel != NULL ? SNPE_UDO_NO_ERROR : SNPE_UDO_UNKNOWN_ERROR;
}
