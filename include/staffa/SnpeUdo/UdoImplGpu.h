/* What a GPU library gets. An execution only enqueues its work, and Staffa waits for it. */
#ifndef STAFFA_SNPE_UDO_IMPL_GPU_H
#define STAFFA_SNPE_UDO_IMPL_GPU_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include "UdoImpl.h"

/* A hit is yours to release, and a miss gives SNPE_UDO_PROGRAM_CACHE_NOT_FOUND. A name must tell apart all
 * of a library's programs, with their build options. */
typedef SnpeUdo_ErrorType_t (*SnpeUdo_getProgram_t)(void* cache, const char* name, cl_program* program);
/* The cache takes a reference of its own. */
typedef SnpeUdo_ErrorType_t (*SnpeUdo_storeProgram_t)(void* cache, const char* name, cl_program program);

typedef struct {
  SnpeUdo_Version_t gpuInfraVersion; /* 0.0.0 */
  SnpeUdo_getProgram_t SnpeUdo_getProgram;
  SnpeUdo_storeProgram_t SnpeUdo_storeProgram;
} SnpeUdo_GpuInfrastructure_t;

typedef struct {
  cl_context context;
  cl_command_queue commandQueue;
  void* programCache;
} SnpeUdo_GpuOpFactoryInfrastructure_t;

/* The `tensorData` of an input or output: one dense buffer of halves, which never changes. */
typedef struct {
  cl_mem* mem;
  uint32_t memCount;
  uint32_t paddedRank; /* These two are unused. */
  uint32_t* paddedDimensions;
} SnpeUdo_GpuTensorData_t;

STAFFA_UDO_SIZE(GpuInfrastructure, 32, 20);
STAFFA_UDO_AT(GpuInfrastructure, SnpeUdo_getProgram, 16, 12);
STAFFA_UDO_AT(GpuInfrastructure, SnpeUdo_storeProgram, 24, 16);
STAFFA_UDO_SIZE(GpuOpFactoryInfrastructure, 24, 12);
STAFFA_UDO_AT(GpuOpFactoryInfrastructure, commandQueue, 8, 4);
STAFFA_UDO_AT(GpuOpFactoryInfrastructure, programCache, 16, 8);
STAFFA_UDO_SIZE(GpuTensorData, 24, 16);
STAFFA_UDO_AT(GpuTensorData, memCount, 8, 4);
STAFFA_UDO_AT(GpuTensorData, paddedRank, 12, 8);
STAFFA_UDO_AT(GpuTensorData, paddedDimensions, 16, 12);

#endif
