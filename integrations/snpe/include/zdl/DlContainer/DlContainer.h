/* The bytes of a model: a DLC, or any other file that Staffa reads. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_DLCONTAINER_H
#define STAFFA_SNPE_DLCONTAINER_H

#include "DlSystem/StringList.h"

typedef void* Snpe_DlContainer_Handle_t;

SNPE_API Snpe_DlContainer_Handle_t Snpe_DlContainer_Open(const char* path);
/* It copies the bytes. */
SNPE_API Snpe_DlContainer_Handle_t Snpe_DlContainer_OpenBuffer(const uint8_t* bytes, size_t size);
SNPE_API Snpe_ErrorCode_t Snpe_DlContainer_Delete(Snpe_DlContainer_Handle_t container);

/* Writes the bytes that it was opened from, since it holds no cache. */
SNPE_API Snpe_ErrorCode_t Snpe_DlContainer_Save(Snpe_DlContainer_Handle_t container, const char* path);

#endif
