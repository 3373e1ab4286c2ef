/* What implementation.c and one core's file need of each other. */
#ifndef UDO_CORE_H
#define UDO_CORE_H

#include "udo_node.h"

/* Null when this core lacks the operator. */
const UdoKernel* udo_kernel_for(const char* type);

#ifdef UDO_ON_DSP
#define UDO_CORE SNPE_UDO_CORETYPE_DSP
static inline void* udo_allocate(size_t bytes) { return udo_services()->udoMemalign(128, bytes); }
static inline void udo_free(void* memory) {
  if (memory != NULL) udo_services()->udoFree(memory);
}
UdoStatus udo_finish_run(UdoNode* node);
#else
#include <stdlib.h>

#ifdef UDO_ON_GPU
#define UDO_CORE SNPE_UDO_CORETYPE_GPU
#else
#define UDO_CORE SNPE_UDO_CORETYPE_CPU
#endif
static inline void* udo_allocate(size_t bytes) { return aligned_alloc(128, bytes / 128 * 128 + 128); }
static inline void udo_free(void* memory) { free(memory); }
static inline UdoStatus udo_finish_run(UdoNode* node) {
  (void)node;
  return SNPE_UDO_NO_ERROR;
}
#endif

#endif
