/* Tensors by name. It does not own them. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_TENSORMAP_H
#define STAFFA_SNPE_TENSORMAP_H

#include "DlSystem/ITensor.h"
#include "DlSystem/StringList.h"

typedef void* Snpe_TensorMap_Handle_t;

SNPE_API Snpe_TensorMap_Handle_t Snpe_TensorMap_Create(void);
SNPE_API Snpe_TensorMap_Handle_t Snpe_TensorMap_CreateCopy(Snpe_TensorMap_Handle_t map);
SNPE_API Snpe_ErrorCode_t Snpe_TensorMap_Assign(Snpe_TensorMap_Handle_t source,
                                                Snpe_TensorMap_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_TensorMap_Delete(Snpe_TensorMap_Handle_t map);

SNPE_API void Snpe_TensorMap_Add(Snpe_TensorMap_Handle_t map, const char* name, Snpe_ITensor_Handle_t tensor);
SNPE_API void Snpe_TensorMap_Remove(Snpe_TensorMap_Handle_t map, const char* name);
SNPE_API void Snpe_TensorMap_Clear(Snpe_TensorMap_Handle_t map);
SNPE_API size_t Snpe_TensorMap_Size(Snpe_TensorMap_Handle_t map);
SNPE_API Snpe_ITensor_Handle_t Snpe_TensorMap_GetTensor_Ref(Snpe_TensorMap_Handle_t map, const char* name);
SNPE_API Snpe_StringList_Handle_t Snpe_TensorMap_GetTensorNames(Snpe_TensorMap_Handle_t map);

#endif
