/* The addresses of shared memory, by tensor name. Staffa reads and writes them as it does any other memory.
 */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_USERMEMORYMAP_H
#define STAFFA_SNPE_USERMEMORYMAP_H

#include "DlSystem/StringList.h"

typedef void* Snpe_UserMemoryMap_Handle_t;

SNPE_API Snpe_UserMemoryMap_Handle_t Snpe_UserMemoryMap_Create(void);
SNPE_API Snpe_UserMemoryMap_Handle_t Snpe_UserMemoryMap_Copy(Snpe_UserMemoryMap_Handle_t map);
SNPE_API Snpe_ErrorCode_t Snpe_UserMemoryMap_Assign(Snpe_UserMemoryMap_Handle_t source,
                                                    Snpe_UserMemoryMap_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_UserMemoryMap_Delete(Snpe_UserMemoryMap_Handle_t map);

SNPE_API Snpe_ErrorCode_t Snpe_UserMemoryMap_Add(Snpe_UserMemoryMap_Handle_t map, const char* name,
                                                 void* address);
/* Only the address is kept. */
SNPE_API Snpe_ErrorCode_t Snpe_UserMemoryMap_AddFdOffset(Snpe_UserMemoryMap_Handle_t map, const char* name,
                                                         void* address, size_t bytes, int32_t fd,
                                                         uint64_t offset);
SNPE_API Snpe_ErrorCode_t Snpe_UserMemoryMap_Remove(Snpe_UserMemoryMap_Handle_t map, const char* name);
SNPE_API Snpe_ErrorCode_t Snpe_UserMemoryMap_Clear(Snpe_UserMemoryMap_Handle_t map);
SNPE_API size_t Snpe_UserMemoryMap_Size(Snpe_UserMemoryMap_Handle_t map);
SNPE_API Snpe_StringList_Handle_t Snpe_UserMemoryMap_GetUserBufferNames(Snpe_UserMemoryMap_Handle_t map);
SNPE_API size_t Snpe_UserMemoryMap_GetUserMemoryAddressCount(Snpe_UserMemoryMap_Handle_t map,
                                                             const char* name);
SNPE_API void* Snpe_UserMemoryMap_GetUserMemoryAddressAtIndex(Snpe_UserMemoryMap_Handle_t map,
                                                              const char* name, uint32_t index);

#endif
