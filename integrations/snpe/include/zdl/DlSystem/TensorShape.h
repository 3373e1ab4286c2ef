/* The sizes of a tensor, or the byte strides of a buffer. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_TENSORSHAPE_H
#define STAFFA_SNPE_TENSORSHAPE_H

#include "DlSystem/DlError.h"

typedef void* Snpe_TensorShape_Handle_t;

SNPE_API Snpe_TensorShape_Handle_t Snpe_TensorShape_Create(void);
SNPE_API Snpe_TensorShape_Handle_t Snpe_TensorShape_CreateCopy(Snpe_TensorShape_Handle_t shape);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShape_Assign(Snpe_TensorShape_Handle_t source,
                                                  Snpe_TensorShape_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShape_Delete(Snpe_TensorShape_Handle_t shape);
SNPE_API Snpe_TensorShape_Handle_t Snpe_TensorShape_CreateDimsSize(const size_t* sizes, size_t rank);

SNPE_API size_t Snpe_TensorShape_Rank(Snpe_TensorShape_Handle_t shape);
SNPE_API size_t Snpe_TensorShape_At(Snpe_TensorShape_Handle_t shape, size_t axis);
SNPE_API const size_t* Snpe_TensorShape_GetDimensions(Snpe_TensorShape_Handle_t shape);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShape_Set(Snpe_TensorShape_Handle_t shape, size_t axis, size_t size);
SNPE_API void Snpe_TensorShape_Concatenate(Snpe_TensorShape_Handle_t shape, const size_t* sizes,
                                           size_t count);

#endif
