/* User buffers by name. It does not own them. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_USERBUFFERMAP_H
#define STAFFA_SNPE_USERBUFFERMAP_H

#include "DlSystem/IUserBuffer.h"
#include "DlSystem/StringList.h"

typedef void* Snpe_UserBufferMap_Handle_t;

SNPE_API Snpe_UserBufferMap_Handle_t Snpe_UserBufferMap_Create(void);
SNPE_API Snpe_UserBufferMap_Handle_t Snpe_UserBufferMap_CreateCopy(Snpe_UserBufferMap_Handle_t map);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferMap_Assign(Snpe_UserBufferMap_Handle_t source,
                                                    Snpe_UserBufferMap_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferMap_Delete(Snpe_UserBufferMap_Handle_t map);

SNPE_API Snpe_ErrorCode_t Snpe_UserBufferMap_Add(Snpe_UserBufferMap_Handle_t map, const char* name,
                                                 Snpe_IUserBuffer_Handle_t buffer);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferMap_Remove(Snpe_UserBufferMap_Handle_t map, const char* name);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferMap_Clear(Snpe_UserBufferMap_Handle_t map);
SNPE_API size_t Snpe_UserBufferMap_Size(Snpe_UserBufferMap_Handle_t map);
SNPE_API Snpe_IUserBuffer_Handle_t Snpe_UserBufferMap_GetUserBuffer_Ref(Snpe_UserBufferMap_Handle_t map,
                                                                        const char* name);
SNPE_API Snpe_StringList_Handle_t Snpe_UserBufferMap_GetUserBufferNames(Snpe_UserBufferMap_Handle_t map);

#endif
