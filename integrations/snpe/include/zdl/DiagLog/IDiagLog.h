/* A network's log of times, which snpe-diagview reads. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_IDIAGLOG_H
#define STAFFA_SNPE_IDIAGLOG_H

#include "DiagLog/Options.h"

typedef void* Snpe_IDiagLog_Handle_t;

SNPE_API Snpe_Options_Handle_t Snpe_IDiagLog_GetOptions(Snpe_IDiagLog_Handle_t log);
/* It refuses while the log is started. */
SNPE_API Snpe_ErrorCode_t Snpe_IDiagLog_SetOptions(Snpe_IDiagLog_Handle_t log, Snpe_Options_Handle_t options);
SNPE_API Snpe_ErrorCode_t Snpe_IDiagLog_SetDiagLogMask(Snpe_IDiagLog_Handle_t log, const char* mask);
SNPE_API Snpe_ErrorCode_t Snpe_IDiagLog_Start(Snpe_IDiagLog_Handle_t log);
SNPE_API Snpe_ErrorCode_t Snpe_IDiagLog_Stop(Snpe_IDiagLog_Handle_t log);

#endif
