/* The registration library's entry points, for the operators that udo_package.h lists. */
#include <SnpeUdo/UdoReg.h>
#include <staffa/udo.h>
#include <string.h>

#include "udo_node.h"
#include "udo_package.h"

#define DECLARE(type, cores) extern const UdoRules type##_rules;
#define INFO(type, cores) {.operationType = #type, .supportedByCores = (cores)},
#define RULES(type, cores) &type##_rules,
#define NAME(type, cores) #type " "

UDO_OPERATORS(DECLARE)
static SnpeUdo_OperationInfo_t operators[] = {UDO_OPERATORS(INFO)};
static const UdoRules* const rules[] = {UDO_OPERATORS(RULES)};
enum { kOperatorCount = sizeof(operators) / sizeof(operators[0]) };

static const UdoRules* rules_for(const SnpeUdo_OpDefinition_t* node) {
  for (int i = 0; i < kOperatorCount; ++i) {
    if (strcmp(operators[i].operationType, node->operationType) == 0) return rules[i];
  }
  return NULL;
}

UdoStatus SnpeUdo_initRegLibrary(void) { return SNPE_UDO_NO_ERROR; }
UdoStatus SnpeUdo_terminateRegLibrary(void) { return SNPE_UDO_NO_ERROR; }

UdoStatus SnpeUdo_getRegInfo(SnpeUdo_RegInfo_t** info) {
  static SnpeUdo_LibraryInfo_t libraries[] = {{SNPE_UDO_CORETYPE_CPU, "libUdo" UDO_PACKAGE "ImplCpu.so"},
                                              {SNPE_UDO_CORETYPE_GPU, "libUdo" UDO_PACKAGE "ImplGpu.so"},
                                              {SNPE_UDO_CORETYPE_DSP, "libUdo" UDO_PACKAGE "ImplDsp.so"}};
  static SnpeUdo_RegInfo_t own = {UDO_PACKAGE,         UDO_CORES,      3,        libraries,
                                  UDO_OPERATORS(NAME), kOperatorCount, operators};
  *info = &own;
  return SNPE_UDO_NO_ERROR;
}

UdoStatus SnpeUdo_validateOperation(SnpeUdo_OpDefinition_t* definition) {
  const UdoRules* own = rules_for(definition);
  return own != NULL ? own->validate(definition) : SNPE_UDO_WRONG_OPERATION;
}

UdoStatus StaffaUdo_inferShapes(SnpeUdo_OpDefinition_t* definition) {
  const UdoRules* own = rules_for(definition);
  return own != NULL ? own->infer_shapes(definition) : SNPE_UDO_WRONG_OPERATION;
}

const char* StaffaUdo_getConfig(void) { return UDO_CONFIG; }
