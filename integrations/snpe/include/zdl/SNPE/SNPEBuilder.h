/* Chooses how a network runs. Each setter copies what it is given, and an unfit choice fails at the build. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_SNPEBUILDER_H
#define STAFFA_SNPE_SNPEBUILDER_H

#include "DlContainer/DlContainer.h"
#include "DlSystem/IOBufferDataTypeMap.h"
#include "DlSystem/PlatformConfig.h"
#include "DlSystem/RuntimeList.h"
#include "DlSystem/TensorShapeMap.h"
#include "SNPE/SNPE.h"

typedef void* Snpe_SNPEBuilder_Handle_t;

/* The container, the builder and the network may be deleted in any order. */
SNPE_API Snpe_SNPEBuilder_Handle_t Snpe_SNPEBuilder_Create(Snpe_DlContainer_Handle_t container);
SNPE_API Snpe_SNPE_Handle_t Snpe_SNPEBuilder_Build(Snpe_SNPEBuilder_Handle_t builder);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_Delete(Snpe_SNPEBuilder_Handle_t builder);

/* Without it, the network runs on the CPU. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetRuntimeProcessorOrder(Snpe_SNPEBuilder_Handle_t builder,
                                                                    Snpe_RuntimeList_Handle_t order);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetCpuFixedPointMode(Snpe_SNPEBuilder_Handle_t builder,
                                                                bool is_fixed_point);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetPerformanceProfile(Snpe_SNPEBuilder_Handle_t builder,
                                                                 Snpe_PerformanceProfile_t profile);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetExecutionPriorityHint(Snpe_SNPEBuilder_Handle_t builder,
                                                                    Snpe_ExecutionPriorityHint_t priority);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetProfilingLevel(Snpe_SNPEBuilder_Handle_t builder,
                                                             Snpe_ProfilingLevel_t level);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetTimeOut(Snpe_SNPEBuilder_Handle_t builder,
                                                      uint64_t microseconds);
/* In these two, null stands for an empty list. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetOutputLayers(Snpe_SNPEBuilder_Handle_t builder,
                                                           Snpe_StringList_Handle_t layers);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetOutputTensors(Snpe_SNPEBuilder_Handle_t builder,
                                                            Snpe_StringList_Handle_t tensors);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetUnconsumedTensorsAsOutputs(Snpe_SNPEBuilder_Handle_t builder,
                                                                         int keeps_them);
/* Unless outputs are chosen, every layer that remains after fusion gives one. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetDebugMode(Snpe_SNPEBuilder_Handle_t builder, int is_debugging);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetInputDimensions(Snpe_SNPEBuilder_Handle_t builder,
                                                              Snpe_TensorShapeMap_Handle_t shapes);

/* These change no result. Every network takes both tensors and user buffers. */
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetUseUserSuppliedBuffers(Snpe_SNPEBuilder_Handle_t builder,
                                                                     int uses_them);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetBufferDataType(Snpe_SNPEBuilder_Handle_t builder,
                                                             Snpe_IOBufferDataTypeMap_Handle_t types);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetInitCacheMode(Snpe_SNPEBuilder_Handle_t builder,
                                                            int uses_cache);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetCacheCompatibilityMode(Snpe_SNPEBuilder_Handle_t builder,
                                                                     Snpe_CacheCompatibility_t mode);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetPlatformConfig(Snpe_SNPEBuilder_Handle_t builder,
                                                             Snpe_PlatformConfig_Handle_t config);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetSingleThreadedInit(Snpe_SNPEBuilder_Handle_t builder,
                                                                 int is_single_threaded);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetAcceleratedInit(Snpe_SNPEBuilder_Handle_t builder,
                                                              bool is_accelerated);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetCpuQmxMode(Snpe_SNPEBuilder_Handle_t builder, bool uses_qmx);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetMemoryLimitHint(Snpe_SNPEBuilder_Handle_t builder,
                                                              uint64_t megabytes);
SNPE_API Snpe_ErrorCode_t Snpe_SNPEBuilder_SetModelName(Snpe_SNPEBuilder_Handle_t builder, const char* name);

#endif
