/* A dense tensor of floats that owns its memory. Snpe_Util_CreateITensor makes one. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_ITENSOR_H
#define STAFFA_SNPE_ITENSOR_H

#include "DlSystem/TensorShape.h"

typedef void* Snpe_ITensor_Handle_t;

SNPE_API Snpe_ErrorCode_t Snpe_ITensor_Delete(Snpe_ITensor_Handle_t tensor);

SNPE_API void* Snpe_ITensor_GetData(Snpe_ITensor_Handle_t tensor);
SNPE_API Snpe_TensorShape_Handle_t Snpe_ITensor_GetShape(Snpe_ITensor_Handle_t tensor);
/* In elements. */
SNPE_API size_t Snpe_ITensor_GetSize(Snpe_ITensor_Handle_t tensor);

/* A tensor is never quantised, so these give 0, NaN and NaN. */
SNPE_API int Snpe_ITensor_IsQuantized(Snpe_ITensor_Handle_t tensor);
SNPE_API float Snpe_ITensor_GetDelta(Snpe_ITensor_Handle_t tensor);
SNPE_API float Snpe_ITensor_GetOffset(Snpe_ITensor_Handle_t tensor);

#endif
