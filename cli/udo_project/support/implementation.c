/* The entry points that the three cores' libraries share. */
#include <string.h>

#include "udo_core.h"
#include "udo_package.h"

#define DECLARE(type, cores) extern const UdoKernel type##_kernel __attribute__((weak, visibility("hidden")));
#define ENTRY(type, cores) {#type, &type##_kernel},
#define NAME(type, cores) #type " "

/* An operator that has no file for this core has a null kernel. */
UDO_OPERATORS(DECLARE)
static const struct {
  const char* type;
  const UdoKernel* kernel;
} kernels[] = {UDO_OPERATORS(ENTRY)};
enum { kOperatorCount = sizeof(kernels) / sizeof(kernels[0]) };

/* A factory is a node that has no tensors yet. */
typedef struct {
  UdoNode node;
  const UdoKernel* kernel;
} Operation;

const UdoKernel* udo_kernel_for(const char* type) {
  for (int i = 0; i < kOperatorCount; ++i) {
    if (strcmp(kernels[i].type, type) == 0) return kernels[i].kernel;
  }
  return NULL;
}

void* udo_allocate_state(UdoNode* node, size_t bytes) {
  udo_free(node->state);
  node->state = udo_allocate(bytes);
  return node->state != NULL ? memset(node->state, 0, bytes) : NULL;
}

UdoStatus SnpeUdo_terminateImplLibrary(void) { return SNPE_UDO_NO_ERROR; }

UdoStatus SnpeUdo_getImpInfo(SnpeUdo_ImpInfo_t** info) {
  static SnpeUdo_ImpInfo_t own = {UDO_CORE, UDO_PACKAGE, UDO_OPERATORS(NAME), kOperatorCount};
  *info = &own;
  return SNPE_UDO_NO_ERROR;
}

UdoStatus SnpeUdo_createOpFactory(SnpeUdo_CoreType_t core, void* factory_infrastructure,
                                  SnpeUdo_String_t type, uint32_t parameter_count,
                                  SnpeUdo_Param_t* parameters, SnpeUdo_OpFactory_t* factory) {
  if (core != UDO_CORE) return SNPE_UDO_WRONG_CORE;
  if (udo_kernel_for(type) == NULL) return SNPE_UDO_WRONG_OPERATION;
  Operation* made = udo_allocate(sizeof(Operation));
  if (made == NULL) return SNPE_UDO_MEM_ALLOC_ERROR;
  *made =
      (Operation){{{core, type, parameter_count, parameters}, factory_infrastructure}, udo_kernel_for(type)};
  *factory = (SnpeUdo_OpFactory_t)made;
  return SNPE_UDO_NO_ERROR;
}

UdoStatus SnpeUdo_createOperation(SnpeUdo_OpFactory_t factory, void* operation_infrastructure,
                                  uint32_t input_count, UdoTensor* inputs, uint32_t output_count,
                                  UdoTensor* outputs, SnpeUdo_Operation_t* operation) {
  Operation* made = udo_allocate(sizeof(Operation));
  if (made == NULL) return SNPE_UDO_MEM_ALLOC_ERROR;
  *made = *(const Operation*)factory;
  if (UDO_CORE == SNPE_UDO_CORETYPE_DSP) made->node.infrastructure = operation_infrastructure;
  made->node.definition.numOfInputs = input_count;
  made->node.definition.inputs = inputs;
  made->node.definition.numOfOutputs = output_count;
  made->node.definition.outputs = outputs;
  *operation = (SnpeUdo_Operation_t)made;
  const UdoStatus status =
      made->kernel->prepare != NULL ? made->kernel->prepare(&made->node) : SNPE_UDO_NO_ERROR;
  if (status != SNPE_UDO_NO_ERROR) SnpeUdo_releaseOp(*operation);
  return status;
}

UdoStatus SnpeUdo_executeOp(SnpeUdo_Operation_t operation, bool blocking, const uint32_t id,
                            SnpeUdo_ExternalNotify_t notify) {
  (void)id;
  (void)notify;
  Operation* own = (Operation*)operation;
  const UdoStatus status = blocking ? own->kernel->run(&own->node) : SNPE_UDO_UNSUPPORTED_FEATURE;
  return status == SNPE_UDO_NO_ERROR ? udo_finish_run(&own->node) : status;
}

UdoStatus SnpeUdo_releaseOp(SnpeUdo_Operation_t operation) {
  Operation* own = (Operation*)operation;
#ifdef UDO_ON_GPU
  if (own->node.kernel != NULL) clReleaseKernel(own->node.kernel);
  for (size_t i = 0; i < sizeof(own->node.constants) / sizeof(cl_mem); ++i) {
    if (own->node.constants[i] != NULL) clReleaseMemObject(own->node.constants[i]);
  }
#endif
  udo_free(own->node.state);
  udo_free(own);
  return SNPE_UDO_NO_ERROR;
}

UdoStatus SnpeUdo_releaseOpFactory(SnpeUdo_OpFactory_t factory) {
  udo_free(factory);
  return SNPE_UDO_NO_ERROR;
}
