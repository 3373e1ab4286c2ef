/* What a CPU library gets. Only its factories have an infrastructure. */
#ifndef STAFFA_SNPE_UDO_IMPL_CPU_H
#define STAFFA_SNPE_UDO_IMPL_CPU_H

#include "UdoImpl.h"

/* The `tensorData` of an input or output is a handle for these. Its memory may move between executions. */
typedef struct {
  float* (*getData)(void* handle);
  size_t (*getDataSize)(void* handle); /* In bytes. */
} SnpeUdo_CpuInfrastructure_t;

STAFFA_UDO_SIZE(CpuInfrastructure, 16, 8);
STAFFA_UDO_AT(CpuInfrastructure, getDataSize, 8, 4);

#endif
