/* The whole C interface. Each header includes it before its guard, as interface.hpp explains. */
#ifndef STAFFA_SNPE_INTERFACE_H
#define STAFFA_SNPE_INTERFACE_H

#include "DiagLog/IDiagLog.h"
#include "DiagLog/Options.h"
#include "DlContainer/DlContainer.h"
#include "DlSystem/DlEnums.h"
#include "DlSystem/DlError.h"
#include "DlSystem/DlVersion.h"
#include "DlSystem/IBufferAttributes.h"
#include "DlSystem/IOBufferDataTypeMap.h"
#include "DlSystem/ITensor.h"
#include "DlSystem/IUserBuffer.h"
#include "DlSystem/PlatformConfig.h"
#include "DlSystem/RuntimeList.h"
#include "DlSystem/StringList.h"
#include "DlSystem/TensorMap.h"
#include "DlSystem/TensorShape.h"
#include "DlSystem/TensorShapeMap.h"
#include "DlSystem/UserBufferMap.h"
#include "DlSystem/UserMemoryMap.h"
#include "SNPE/SNPE.h"
#include "SNPE/SNPEBuilder.h"
#include "SNPE/SNPEUtil.h"

#endif
