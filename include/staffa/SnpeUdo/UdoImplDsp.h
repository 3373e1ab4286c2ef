/* What a DSP library gets, and its two further entry points. The `tensorData` of an input or output points to
 * its elements, which start on a 128-byte boundary and have room up to the next. */
#ifndef STAFFA_SNPE_UDO_IMPL_DSP_H
#define STAFFA_SNPE_UDO_IMPL_DSP_H

#if __STDC_HOSTED__
#include <stdio.h> /* Packages count on it. */
#endif

#include "UdoImpl.h"

/* These two enums have one byte on Hexagon. */
typedef enum {
  STAFFA_UDO_NAMES(DSP_TENSOR_LAYOUT_PLAIN, 0),
  STAFFA_UDO_NAMES(DSP_TENSOR_LAYOUT_D32, 1) /* [batch][height][depth / 32][width][32], with padding. */
} SnpeUdo_HexNNTensorLayout_t,
    Udo_HexNNTensorLayout_t;

typedef enum {
  UDO_INFRA_HEXNN_V2 = 0,
  UDO_INFRA_HEXNN_V3 = 1
} SnpeUdo_HexNNInfraType_t,
    Udo_HexNNInfraType_t;

/* Optional. It shares its name with the registration library's, so no file can include both headers. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_validateOperation(SnpeUdo_String_t type,
                                                               uint32_t parameter_count,
                                                               const SnpeUdo_Param_t* parameters);

/* Says which tensors are codes, and their layouts. Null layouts are all plain. */
STAFFA_UDO_ENTRY SnpeUdo_ErrorType_t SnpeUdo_queryOperation(
    SnpeUdo_String_t type, uint32_t parameter_count, const SnpeUdo_Param_t* parameters, uint32_t* input_count,
    SnpeUdo_QuantizationType_t** input_quantizations, SnpeUdo_HexNNTensorLayout_t** input_layouts,
    uint32_t* output_count, SnpeUdo_QuantizationType_t** output_quantizations,
    SnpeUdo_HexNNTensorLayout_t** output_layouts);

STAFFA_UDO_FUNCTION(ValidateOperation, SnpeUdo_String_t, uint32_t, const SnpeUdo_Param_t*);
STAFFA_UDO_FUNCTION(QueryOperation, SnpeUdo_String_t, uint32_t, const SnpeUdo_Param_t*, uint32_t*,
                    SnpeUdo_QuantizationType_t**, SnpeUdo_HexNNTensorLayout_t**, uint32_t*,
                    SnpeUdo_QuantizationType_t**, SnpeUdo_HexNNTensorLayout_t**);

/* `cookie` is the infrastructure that the operation was created with. An int is 0 on success. */
typedef void (*workerThread_t)(void* cookie, void* user);
typedef int (*udoSetOutputTensorSize_t)(void* cookie, uint32_t output, uint32_t bytes);
typedef int (*udoGetInputD32Paddings_t)(void* cookie, uint32_t input, uint32_t* top, uint32_t* bottom,
                                        uint32_t* left, uint32_t* right, uint32_t* front, uint32_t* back);
typedef int (*udoSetOutputD32ShapeSizePaddings_t)(void* cookie, uint32_t output, uint32_t batch,
                                                  uint32_t height, uint32_t top, uint32_t bottom,
                                                  uint32_t width, uint32_t left, uint32_t right,
                                                  uint32_t depth, uint32_t front, uint32_t back,
                                                  SnpeUdo_DataType_t type);
typedef void* (*udoMemalign_t)(size_t alignment, size_t bytes);
typedef void* (*udoMalloc_t)(size_t bytes);
typedef void* (*udoCalloc_t)(size_t count, size_t bytes);
typedef void (*udoFree_t)(void* memory);
typedef uint32_t (*udoGetVtcmSize_t)(void* cookie);
typedef void* (*udoGetVtcmPtr_t)(void* cookie);
typedef uint32_t (*udoVtcmIsReal_t)(void* cookie);
typedef void (*udoRunWorkerThreads_t)(void* cookie, uint32_t threads, workerThread_t work, void* user);

typedef struct hexNNv2GlobalInfra {
  udoSetOutputTensorSize_t udoSetOutputTensorSize;
  udoGetInputD32Paddings_t udoGetInputD32Paddings;
  udoSetOutputD32ShapeSizePaddings_t udoSetOutputD32ShapeSizePaddings;
  udoMemalign_t udoMemalign;
  udoMalloc_t udoMalloc;
  udoCalloc_t udoCalloc;
  udoFree_t udoFree;
  udoGetVtcmSize_t udoGetVtcmSize;
  udoGetVtcmPtr_t udoGetVtcmPtr; /* Null outside an execution, and when none was granted. */
  udoVtcmIsReal_t udoVtcmIsReal;
  /* Only these threads may use HVX. There may be fewer than were asked for. It returns when all have. */
  udoRunWorkerThreads_t udoRunWorkerThreads;
} SnpeUdo_HexNNv2GlobalInfra_t, Udo_HexNNv2GlobalInfra_t;

typedef struct dspGlobalInfrastructure {
  SnpeUdo_Version_t dspInfraVersion; /* Of the API. */
  SnpeUdo_HexNNInfraType_t infraType;
  SnpeUdo_HexNNv2GlobalInfra_t hexNNv2Infra;
} SnpeUdo_DspGlobalInfrastructure_t, Udo_DspGlobalInfrastructure_t;

typedef struct hexnnv2OpFactoryInfra {
  unsigned long graphId;
} SnpeUdo_HexNNv2OpFactoryInfra_t, Udo_HexNNv2OpFactoryInfra_t;

typedef void *SnpeUdo_HexNNv2OpInfra_t, *Udo_HexNNv2OpInfra_t;

typedef struct {
  SnpeUdo_CreateOpFactoryFunction_t create_op_factory;
  SnpeUdo_CreateOperationFunction_t create_operation;
  SnpeUdo_ExecuteOpFunction_t execute_op;
  SnpeUdo_ReleaseOpFunction_t release_op;
  SnpeUdo_ReleaseOpFactoryFunction_t release_op_factory;
  SnpeUdo_ValidateOperationFunction_t validate_op;
  SnpeUdo_QueryOperationFunction_t query_op;
} udo_func_package_t;

#ifdef __hexagon__
STAFFA_UDO_ASSERT(sizeof(SnpeUdo_HexNNTensorLayout_t) == 1 && sizeof(SnpeUdo_HexNNInfraType_t) == 1);
#endif
STAFFA_UDO_SIZE(HexNNv2GlobalInfra, 88, 44);
STAFFA_UDO_AT(HexNNv2GlobalInfra, udoMemalign, 24, 12);
STAFFA_UDO_AT(HexNNv2GlobalInfra, udoRunWorkerThreads, 80, 40);
STAFFA_UDO_SIZE(DspGlobalInfrastructure, 104, 60);
STAFFA_UDO_AT(DspGlobalInfrastructure, infraType, 12, 12);
STAFFA_UDO_AT(DspGlobalInfrastructure, hexNNv2Infra, 16, 16);
STAFFA_UDO_SIZE(HexNNv2OpFactoryInfra, 8, 4);

#endif
