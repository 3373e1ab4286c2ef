/* The entry points of a registration library, which lists a package's operators and judges nodes. */
#ifndef STAFFA_SNPE_UDO_REG_H
#define STAFFA_SNPE_UDO_REG_H

#include "UdoShared.h"

STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_initRegLibrary(void);
/* Needed only where SnpeUdo_getVersion is missing. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_getRegLibraryVersion(SnpeUdo_LibVersion_t** version);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_getRegInfo(SnpeUdo_RegInfo_t** info);
/* Any error sends the node on to the next runtime of the list. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_validateOperation(SnpeUdo_OpDefinition_t* definition);
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_terminateRegLibrary(void);

typedef SnpeUdo_ErrorType_t (*SnpeUdo_InitRegLibraryFunction_t)(void);
typedef SnpeUdo_ErrorType_t (*SnpeUdo_getRegLibraryVersion_t)(SnpeUdo_LibVersion_t**);
typedef SnpeUdo_ErrorType_t (*SnpeUdo_GetRegInfoFunction_t)(SnpeUdo_RegInfo_t**);
typedef SnpeUdo_ErrorType_t (*SnpeUdo_ValidateOperationFunction_t)(SnpeUdo_OpDefinition_t*);
typedef SnpeUdo_ErrorType_t (*SnpeUdo_TerminateRegLibraryFunction_t)(void);

#endif
