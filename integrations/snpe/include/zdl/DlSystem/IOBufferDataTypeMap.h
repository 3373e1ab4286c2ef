/* The types of the buffers that an application means to pass, by tensor name. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_IOBUFFERDATATYPEMAP_H
#define STAFFA_SNPE_IOBUFFERDATATYPEMAP_H

#include "DlSystem/DlEnums.h"
#include "DlSystem/DlError.h"

typedef void* Snpe_IOBufferDataTypeMap_Handle_t;

SNPE_API Snpe_IOBufferDataTypeMap_Handle_t Snpe_IOBufferDataTypeMap_Create(void);
SNPE_API Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Delete(Snpe_IOBufferDataTypeMap_Handle_t map);

SNPE_API Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Add(Snpe_IOBufferDataTypeMap_Handle_t map,
                                                       const char* name, Snpe_IOBufferDataType_t type);
SNPE_API Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Remove(Snpe_IOBufferDataTypeMap_Handle_t map,
                                                          const char* name);
SNPE_API Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Clear(Snpe_IOBufferDataTypeMap_Handle_t map);
SNPE_API size_t Snpe_IOBufferDataTypeMap_Size(Snpe_IOBufferDataTypeMap_Handle_t map);
SNPE_API int Snpe_IOBufferDataTypeMap_Empty(Snpe_IOBufferDataTypeMap_Handle_t map);
SNPE_API int Snpe_IOBufferDataTypeMap_Find(Snpe_IOBufferDataTypeMap_Handle_t map, const char* name);
SNPE_API Snpe_IOBufferDataType_t
Snpe_IOBufferDataTypeMap_GetBufferDataType(Snpe_IOBufferDataTypeMap_Handle_t map, const char* name);
SNPE_API Snpe_IOBufferDataType_t
Snpe_IOBufferDataTypeMap_GetBufferDataTypeOfFirst(Snpe_IOBufferDataTypeMap_Handle_t map);

#endif
