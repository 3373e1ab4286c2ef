/* The numbers are those of the SNPE interface that the library follows. The build has Staffa's version. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_DLVERSION_H
#define STAFFA_SNPE_DLVERSION_H

#include "DlSystem/DlError.h"

typedef void* Snpe_DlVersion_Handle_t;

SNPE_API Snpe_DlVersion_Handle_t Snpe_DlVersion_Create(void);
SNPE_API Snpe_DlVersion_Handle_t Snpe_DlVersion_FromString(const char* text);
SNPE_API Snpe_ErrorCode_t Snpe_DlVersion_Delete(Snpe_DlVersion_Handle_t version);

SNPE_API int32_t Snpe_DlVersion_GetMajor(Snpe_DlVersion_Handle_t version);
SNPE_API int32_t Snpe_DlVersion_GetMinor(Snpe_DlVersion_Handle_t version);
SNPE_API int32_t Snpe_DlVersion_GetTeeny(Snpe_DlVersion_Handle_t version);
/* These two texts last as long as the handle. */
SNPE_API const char* Snpe_DlVersion_GetBuild(Snpe_DlVersion_Handle_t version);
SNPE_API const char* Snpe_DlVersion_ToString(Snpe_DlVersion_Handle_t version);

#endif
