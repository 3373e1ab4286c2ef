#include "udo_core.h"

UdoStatus SnpeUdo_initImplLibrary(void* global_infrastructure) {
  (void)global_infrastructure;
  return SNPE_UDO_NO_ERROR;
}

void* udo_data(const UdoNode* node, const UdoTensor* tensor) {
  return udo_is_absent(tensor)
             ? NULL
             : ((const SnpeUdo_CpuInfrastructure_t*)node->infrastructure)->getData(tensor->tensorData);
}
