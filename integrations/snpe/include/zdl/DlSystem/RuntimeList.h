/* An order of preference among runtimes. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_RUNTIMELIST_H
#define STAFFA_SNPE_RUNTIMELIST_H

#include "DlSystem/DlEnums.h"
#include "DlSystem/StringList.h"

typedef void* Snpe_RuntimeList_Handle_t;

SNPE_API Snpe_RuntimeList_Handle_t Snpe_RuntimeList_Create(void);
SNPE_API Snpe_RuntimeList_Handle_t Snpe_RuntimeList_CreateCopy(Snpe_RuntimeList_Handle_t list);
SNPE_API Snpe_ErrorCode_t Snpe_RuntimeList_Assign(Snpe_RuntimeList_Handle_t source,
                                                  Snpe_RuntimeList_Handle_t destination);
SNPE_API Snpe_ErrorCode_t Snpe_RuntimeList_Delete(Snpe_RuntimeList_Handle_t list);

/* It refuses a runtime that is listed already. */
SNPE_API Snpe_ErrorCode_t Snpe_RuntimeList_Add(Snpe_RuntimeList_Handle_t list, Snpe_Runtime_t runtime);
SNPE_API Snpe_ErrorCode_t Snpe_RuntimeList_Remove(Snpe_RuntimeList_Handle_t list, Snpe_Runtime_t runtime);
SNPE_API Snpe_ErrorCode_t Snpe_RuntimeList_Clear(Snpe_RuntimeList_Handle_t list);
SNPE_API size_t Snpe_RuntimeList_Size(Snpe_RuntimeList_Handle_t list);
SNPE_API int Snpe_RuntimeList_Empty(Snpe_RuntimeList_Handle_t list);
SNPE_API Snpe_Runtime_t Snpe_RuntimeList_GetRuntime(Snpe_RuntimeList_Handle_t list, int index);
SNPE_API Snpe_ErrorCode_t Snpe_RuntimeList_SetRuntime(Snpe_RuntimeList_Handle_t list, size_t index,
                                                      Snpe_Runtime_t runtime);
SNPE_API Snpe_StringList_Handle_t Snpe_RuntimeList_GetRuntimeListNames(Snpe_RuntimeList_Handle_t list);

SNPE_API Snpe_Runtime_t Snpe_RuntimeList_StringToRuntime(const char* name);
SNPE_API const char* Snpe_RuntimeList_RuntimeToString(Snpe_Runtime_t runtime);

#endif
