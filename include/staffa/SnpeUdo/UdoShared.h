/* The entry point that registration and implementation libraries both have. */
#ifndef STAFFA_SNPE_UDO_SHARED_H
#define STAFFA_SNPE_UDO_SHARED_H

#include "UdoBase.h"

/* It is called after the library's init. What an entry point returns through a pointer stays the library's.
 */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_getVersion(SnpeUdo_LibVersion_t** version);

typedef SnpeUdo_ErrorType_t (*SnpeUdo_GetVersionFunction_t)(SnpeUdo_LibVersion_t**);
typedef SnpeUdo_GetVersionFunction_t Udo_GetVersionFunction_t;

#endif
