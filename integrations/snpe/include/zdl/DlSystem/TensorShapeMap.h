/* Shapes by input name. It copies them. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_TENSORSHAPEMAP_H
#define STAFFA_SNPE_TENSORSHAPEMAP_H

#include "DlSystem/StringList.h"
#include "DlSystem/TensorShape.h"

typedef void* Snpe_TensorShapeMap_Handle_t;

SNPE_API Snpe_TensorShapeMap_Handle_t Snpe_TensorShapeMap_Create(void);
SNPE_API Snpe_TensorShapeMap_Handle_t Snpe_TensorShapeMap_CreateCopy(Snpe_TensorShapeMap_Handle_t map);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShapeMap_Assign(Snpe_TensorShapeMap_Handle_t source,
                                                     Snpe_TensorShapeMap_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShapeMap_Delete(Snpe_TensorShapeMap_Handle_t map);

SNPE_API Snpe_ErrorCode_t Snpe_TensorShapeMap_Add(Snpe_TensorShapeMap_Handle_t map, const char* name,
                                                  Snpe_TensorShape_Handle_t shape);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShapeMap_Remove(Snpe_TensorShapeMap_Handle_t map, const char* name);
SNPE_API Snpe_ErrorCode_t Snpe_TensorShapeMap_Clear(Snpe_TensorShapeMap_Handle_t map);
SNPE_API size_t Snpe_TensorShapeMap_Size(Snpe_TensorShapeMap_Handle_t map);
SNPE_API Snpe_TensorShape_Handle_t Snpe_TensorShapeMap_GetTensorShape(Snpe_TensorShapeMap_Handle_t map,
                                                                      const char* name);
SNPE_API Snpe_StringList_Handle_t Snpe_TensorShapeMap_GetTensorShapeNames(Snpe_TensorShapeMap_Handle_t map);

#endif
