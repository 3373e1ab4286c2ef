/* A network that is ready to run. It serves one thread at a time. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_SNPE_H
#define STAFFA_SNPE_SNPE_H

#include "DiagLog/IDiagLog.h"
#include "DlSystem/DlEnums.h"
#include "DlSystem/IBufferAttributes.h"
#include "DlSystem/TensorMap.h"
#include "DlSystem/UserBufferMap.h"
#include "DlSystem/UserMemoryMap.h"

typedef void* Snpe_SNPE_Handle_t;

SNPE_API Snpe_ErrorCode_t Snpe_SNPE_Delete(Snpe_SNPE_Handle_t snpe);

SNPE_API Snpe_StringList_Handle_t Snpe_SNPE_GetInputTensorNames(Snpe_SNPE_Handle_t snpe);
SNPE_API Snpe_StringList_Handle_t Snpe_SNPE_GetOutputTensorNames(Snpe_SNPE_Handle_t snpe);
SNPE_API Snpe_StringList_Handle_t Snpe_SNPE_GetOutputLayerNames(Snpe_SNPE_Handle_t snpe);
SNPE_API Snpe_StringList_Handle_t Snpe_SNPE_GetOutputTensorNamesByLayerName(Snpe_SNPE_Handle_t snpe,
                                                                            const char* layer);
SNPE_API Snpe_TensorShape_Handle_t Snpe_SNPE_GetInputDimensions(Snpe_SNPE_Handle_t snpe, const char* name);
SNPE_API Snpe_TensorShape_Handle_t Snpe_SNPE_GetInputDimensionsOfFirstTensor(Snpe_SNPE_Handle_t snpe);
SNPE_API Snpe_IBufferAttributes_Handle_t Snpe_SNPE_GetInputOutputBufferAttributes(Snpe_SNPE_Handle_t snpe,
                                                                                  const char* name);
SNPE_API const char* Snpe_SNPE_GetModelVersion(Snpe_SNPE_Handle_t snpe);
SNPE_API Snpe_IDiagLog_Handle_t Snpe_SNPE_GetDiagLogInterface_Ref(Snpe_SNPE_Handle_t snpe);

/* A tensor that the application put into `outputs` is filled. The others are the network's, and its next run
 * overwrites them. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_ExecuteITensors(Snpe_SNPE_Handle_t snpe, Snpe_TensorMap_Handle_t inputs,
                                                    Snpe_TensorMap_Handle_t outputs);
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_ExecuteITensor(Snpe_SNPE_Handle_t snpe, Snpe_ITensor_Handle_t input,
                                                   Snpe_TensorMap_Handle_t outputs);
/* An output may be left without a buffer. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_ExecuteUserBuffers(Snpe_SNPE_Handle_t snpe,
                                                       Snpe_UserBufferMap_Handle_t inputs,
                                                       Snpe_UserBufferMap_Handle_t outputs);

/* These check the names. A user buffer works the same whether or not its memory is registered. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_RegisterUserMemoryMappedBuffers(Snpe_SNPE_Handle_t snpe,
                                                                    Snpe_UserMemoryMap_Handle_t memory);
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_DeregisterUserMemoryMappedBuffers(Snpe_SNPE_Handle_t snpe,
                                                                      Snpe_StringList_Handle_t names);
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_RegisterIonBuffers(Snpe_SNPE_Handle_t snpe,
                                                       Snpe_UserMemoryMap_Handle_t memory);
SNPE_API Snpe_ErrorCode_t Snpe_SNPE_DeregisterIonBuffers(Snpe_SNPE_Handle_t snpe,
                                                         Snpe_StringList_Handle_t names);

#endif
