/* How SNPE's C interface fails.
 *
 * Errors     A call that fails gives an error code, or null or 0, and leaves its cause for this thread.
 * Handles    Delete each one that you are given, unless the function's name ends in _Ref. Such a handle lasts
 *            as long as its owner. One that is null, deleted or of another kind is an error.
 * Booleans   An int is 1 for true or for success, and otherwise 0. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_DLERROR_H
#define STAFFA_SNPE_DLERROR_H

#include <stddef.h>
#include <stdint.h>

#include "DlSystem/SnpeApiExportDefine.h"

typedef enum {
#define STAFFA_SNPE_CODE(name, value) SNPE_ERRORCODE_##name = (value),
#include "staffa-zdl/error_codes.inc"
#undef STAFFA_SNPE_CODE
  SNPE_SUCCESS = 0
} Snpe_ErrorCode_t;

SNPE_API Snpe_ErrorCode_t Snpe_ErrorCode_getLastErrorCode(void);
SNPE_API void Snpe_ErrorCode_clearLastErrorCode(void);
SNPE_API const char* Snpe_ErrorCode_GetLastErrorString(void);
/* What the user should know of the network that was built last, such as that its DSP is emulated. */
SNPE_API const char* Snpe_ErrorCode_getLastInfoString(void);
SNPE_API uint32_t Snpe_ErrorCode_enumToUInt32(Snpe_ErrorCode_t code);

#endif
