/* Where a diagnostic log is written. Options.hpp says what each option means. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_OPTIONS_H
#define STAFFA_SNPE_OPTIONS_H

#include "DlSystem/DlError.h"

typedef void* Snpe_Options_Handle_t;

SNPE_API Snpe_Options_Handle_t Snpe_Options_Create(void);
SNPE_API Snpe_ErrorCode_t Snpe_Options_Delete(Snpe_Options_Handle_t options);

SNPE_API const char* Snpe_Options_GetDiagLogMask(Snpe_Options_Handle_t options);
SNPE_API void Snpe_Options_SetDiagLogMask(Snpe_Options_Handle_t options, const char* mask);
SNPE_API const char* Snpe_Options_GetLogFileDirectory(Snpe_Options_Handle_t options);
SNPE_API void Snpe_Options_SetLogFileDirectory(Snpe_Options_Handle_t options, const char* folder);
SNPE_API const char* Snpe_Options_GetLogFileName(Snpe_Options_Handle_t options);
SNPE_API void Snpe_Options_SetLogFileName(Snpe_Options_Handle_t options, const char* name);
SNPE_API uint32_t Snpe_Options_GetLogFileRotateCount(Snpe_Options_Handle_t options);
SNPE_API void Snpe_Options_SetLogFileRotateCount(Snpe_Options_Handle_t options, uint32_t count);
SNPE_API int Snpe_Options_GetLogFileReplace(Snpe_Options_Handle_t options);
SNPE_API void Snpe_Options_SetLogFileReplace(Snpe_Options_Handle_t options, int replaces);

#endif
