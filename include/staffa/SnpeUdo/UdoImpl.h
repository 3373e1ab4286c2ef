/* The entry points of an implementation library, which holds a package's kernels for one core. Each core's
 * header says what the three kinds of infrastructure point to. */
#ifndef STAFFA_SNPE_UDO_IMPL_H
#define STAFFA_SNPE_UDO_IMPL_H

#include "UdoShared.h"

/* The library defines both structs. */
typedef struct _SnpeUdo_OpFactory_t *SnpeUdo_OpFactory_t, *Udo_OpFactory_t;
typedef struct _SnpeUdo_Operation_t *SnpeUdo_Operation_t, *Udo_Operation_t;

typedef SnpeUdo_ErrorType_t (*SnpeUdo_ExternalNotify_t)(const uint32_t id);
typedef SnpeUdo_ExternalNotify_t Udo_ExternalNotify_t;

STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_initImplLibrary(void* global_infrastructure);
/* Needed only where SnpeUdo_getVersion is missing. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_getImplVersion(SnpeUdo_LibVersion_t** version);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_getImpInfo(SnpeUdo_ImpInfo_t** info);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_terminateImplLibrary(void);

/* A node gets a factory and an operation for each set of shapes. All that these two calls point to stays
 * valid until the factory is released. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_createOpFactory(SnpeUdo_CoreType_t core,
                                                             void* factory_infrastructure,
                                                             SnpeUdo_String_t type, uint32_t parameter_count,
                                                             SnpeUdo_Param_t* parameters,
                                                             SnpeUdo_OpFactory_t* factory);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t
SnpeUdo_createOperation(SnpeUdo_OpFactory_t factory, void* operation_infrastructure, uint32_t input_count,
                        SnpeUdo_TensorParam_t* inputs, uint32_t output_count, SnpeUdo_TensorParam_t* outputs,
                        SnpeUdo_Operation_t* operation);
/* Staffa always passes true, 0 and null. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_executeOp(SnpeUdo_Operation_t operation, bool blocking,
                                                       const uint32_t id, SnpeUdo_ExternalNotify_t notify);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_releaseOp(SnpeUdo_Operation_t operation);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_releaseOpFactory(SnpeUdo_OpFactory_t factory);

/* Staffa calls neither of these, so a library may lack them. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_setOpIO(SnpeUdo_Operation_t operation,
                                                     SnpeUdo_TensorParam_t* inputs,
                                                     SnpeUdo_TensorParam_t* outputs);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_profileOp(SnpeUdo_Operation_t operation, uint32_t* microseconds);

#define STAFFA_UDO_FUNCTION(name, ...)                                    \
  typedef SnpeUdo_ErrorType_t (*SnpeUdo_##name##Function_t)(__VA_ARGS__); \
  typedef SnpeUdo_##name##Function_t Udo_##name##Function_t

STAFFA_UDO_FUNCTION(InitImplLibrary, void*);
STAFFA_UDO_FUNCTION(GetImpInfo, SnpeUdo_ImpInfo_t**);
STAFFA_UDO_FUNCTION(TerminateImplLibrary, void);
STAFFA_UDO_FUNCTION(CreateOpFactory, SnpeUdo_CoreType_t, void*, SnpeUdo_String_t, uint32_t, SnpeUdo_Param_t*,
                    SnpeUdo_OpFactory_t*);
STAFFA_UDO_FUNCTION(CreateOperation, SnpeUdo_OpFactory_t, void*, uint32_t, SnpeUdo_TensorParam_t*, uint32_t,
                    SnpeUdo_TensorParam_t*, SnpeUdo_Operation_t*);
STAFFA_UDO_FUNCTION(ExecuteOp, SnpeUdo_Operation_t, bool, const uint32_t, SnpeUdo_ExternalNotify_t);
STAFFA_UDO_FUNCTION(ReleaseOp, SnpeUdo_Operation_t);
STAFFA_UDO_FUNCTION(ReleaseOpFactory, SnpeUdo_OpFactory_t);
STAFFA_UDO_FUNCTION(SetOpIO, SnpeUdo_Operation_t, SnpeUdo_TensorParam_t*, SnpeUdo_TensorParam_t*);
STAFFA_UDO_FUNCTION(ProfileOp, SnpeUdo_Operation_t, uint32_t*);
typedef SnpeUdo_GetVersionFunction_t SnpeUdo_getImplVersion_t;

#endif
