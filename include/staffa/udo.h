/* Two optional entry points that Staffa looks for in a registration library, beside those of
 * SnpeUdo/UdoReg.h. Other runtimes ignore them. */
#ifndef STAFFA_UDO_H
#define STAFFA_UDO_H

#include "SnpeUdo/UdoBase.h"

#define STAFFA_UDO_MAX_RANK 12

/* The package's JSON config, which then need not be given with --udo-config. */
STAFFA_UDO_ENTRY const char* StaffaUdo_getConfig(void);

/* Sets the `tensorRank` and `maxDimensions` of each output whose layout is not SNPE_UDO_LAYOUT_NULL; there is
 * room for STAFFA_UDO_MAX_RANK. Shapes are in the operator's layouts, as the CPU would get them. Returning
 * SNPE_UDO_UNSUPPORTED_FEATURE leaves the shapes to the model. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t StaffaUdo_inferShapes(SnpeUdo_OpDefinition_t* definition);

#endif
