/* libstaffa_mnn, which makes Staffa MNN's backend for MNN_FORWARD_HEXAGON. See docs/mnn.md. */
#ifndef STAFFA_MNN_H
#define STAFFA_MNN_H

#include "staffa/staffa.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Call it before any thread makes a session, and as often as you like. `library` is the path or the soname of
 * an MNN that is already loaded. Null: the one that the program is linked with. After a failure, MNN is as it
 * was. */
STAFFA_API staffa_status staffa_mnn_register(const char* library);
/* The message of this thread's last failure to register. */
STAFFA_API const char* staffa_mnn_last_error(void);

/* How many pieces Staffa has run in this process, and how many calls to the DSP they took. */
STAFFA_API int64_t staffa_mnn_calls(void);
STAFFA_API int64_t staffa_mnn_dsp_calls(void);

#ifdef __cplusplus
}
#endif

#endif
