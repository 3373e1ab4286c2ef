/* A list of names, which it copies. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_STRINGLIST_H
#define STAFFA_SNPE_STRINGLIST_H

#include "DlSystem/DlError.h"

typedef void* Snpe_StringList_Handle_t;

SNPE_API Snpe_StringList_Handle_t Snpe_StringList_Create(void);
SNPE_API Snpe_StringList_Handle_t Snpe_StringList_CreateCopy(Snpe_StringList_Handle_t list);
SNPE_API Snpe_ErrorCode_t Snpe_StringList_Assign(Snpe_StringList_Handle_t source,
                                                 Snpe_StringList_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_StringList_Delete(Snpe_StringList_Handle_t list);
/* The list is empty, and has room for that many. */
SNPE_API Snpe_StringList_Handle_t Snpe_StringList_CreateSize(size_t room);

SNPE_API Snpe_ErrorCode_t Snpe_StringList_Append(Snpe_StringList_Handle_t list, const char* name);
SNPE_API size_t Snpe_StringList_Size(Snpe_StringList_Handle_t list);
/* "" past the end. */
SNPE_API const char* Snpe_StringList_At(Snpe_StringList_Handle_t list, size_t index);
SNPE_API const char** Snpe_StringList_Begin(Snpe_StringList_Handle_t list);
SNPE_API const char** Snpe_StringList_End(Snpe_StringList_Handle_t list);

#endif
