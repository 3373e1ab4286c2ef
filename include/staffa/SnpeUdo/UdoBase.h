/* The types of SNPE's interface for user-defined operators, API 1.6, under the names that its packages use.
 * Add this folder's parent to the include path. docs/udo.md says what Staffa passes in each field. */
#ifndef STAFFA_SNPE_UDO_BASE_H
#define STAFFA_SNPE_UDO_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API_VERSION_MAJOR 1
#define API_VERSION_MINOR 6
#define API_VERSION_TEENY 0

#define SNPE_UDO_MAX_STRING_SIZE 1024 /* With the NUL. */

/* An entry point has C linkage, and is exported even from a library that hides its other symbols. */
#ifdef _WIN32
#define STAFFA_UDO_EXPORT __declspec(dllexport)
#else
#define STAFFA_UDO_EXPORT __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
#define STAFFA_UDO_ENTRY extern "C" STAFFA_UDO_EXPORT
#define STAFFA_UDO_ASSERT(condition) static_assert(condition, #condition)
#else
#define STAFFA_UDO_ENTRY STAFFA_UDO_EXPORT
#define STAFFA_UDO_ASSERT(condition) __extension__ _Static_assert(condition, #condition)
#endif

/* API 1.6 has a second, shorter name for each enumerator and for most types. */
#define STAFFA_UDO_NAMES(name, value) SNPE_UDO_##name = (value), UDO_##name = (value)

/* In each enum, 0xFFFFFFFF keeps the size at four bytes on Hexagon, whose enums are otherwise short. */
__extension__ typedef enum {
  STAFFA_UDO_NAMES(NO_ERROR, 0),
  STAFFA_UDO_NAMES(WRONG_CORE, 1),
  STAFFA_UDO_NAMES(INVALID_ARGUMENT, 2),
  STAFFA_UDO_NAMES(UNSUPPORTED_FEATURE, 3),
  STAFFA_UDO_NAMES(MEM_ALLOC_ERROR, 4),
  STAFFA_UDO_NAMES(WRONG_OPERATION, 100),
  STAFFA_UDO_NAMES(WRONG_CORE_TYPE, 101),
  STAFFA_UDO_NAMES(WRONG_NUM_OF_PARAMS, 102),
  STAFFA_UDO_NAMES(WRONG_NUM_OF_DIMENSIONS, 103),
  STAFFA_UDO_NAMES(WRONG_NUM_OF_INPUTS, 104),
  STAFFA_UDO_NAMES(WRONG_NUM_OF_OUTPUTS, 105),
  STAFFA_UDO_NAMES(PROGRAM_CACHE_NOT_FOUND, 106),
  STAFFA_UDO_NAMES(UNKNOWN_ERROR, 0xFFFFFFFF)
} SnpeUdo_ErrorType_t,
    Udo_ErrorType_t;

/* These are bits, which a mask may combine. A FIXED_4 code takes a whole byte. */
__extension__ typedef enum {
  STAFFA_UDO_NAMES(DATATYPE_FLOAT_16, 0x01),
  STAFFA_UDO_NAMES(DATATYPE_FLOAT_32, 0x02),
  STAFFA_UDO_NAMES(DATATYPE_FIXED_4, 0x04),
  STAFFA_UDO_NAMES(DATATYPE_FIXED_8, 0x08),
  STAFFA_UDO_NAMES(DATATYPE_FIXED_16, 0x10),
  STAFFA_UDO_NAMES(DATATYPE_FIXED_32, 0x20),
  STAFFA_UDO_NAMES(DATATYPE_UINT_8, 0x100),
  STAFFA_UDO_NAMES(DATATYPE_UINT_16, 0x200),
  STAFFA_UDO_NAMES(DATATYPE_UINT_32, 0x400),
  STAFFA_UDO_NAMES(DATATYPE_INT_8, 0x1000),
  STAFFA_UDO_NAMES(DATATYPE_INT_16, 0x2000),
  STAFFA_UDO_NAMES(DATATYPE_INT_32, 0x4000),
  STAFFA_UDO_NAMES(DATATYPE_LAST, 0xFFFFFFFF)
} SnpeUdo_DataType_t,
    Udo_DataType_t;

/* Not all of these are single bits, so compare them for equality. Staffa never passes an optimal one. */
__extension__ typedef enum {
  STAFFA_UDO_NAMES(LAYOUT_NHWC, 0x01),
  STAFFA_UDO_NAMES(LAYOUT_NCHW, 0x02),
  STAFFA_UDO_NAMES(LAYOUT_NDHWC, 0x04),
  STAFFA_UDO_NAMES(LAYOUT_GPU_OPTIMAL1, 0x08),
  STAFFA_UDO_NAMES(LAYOUT_GPU_OPTIMAL2, 0x10),
  STAFFA_UDO_NAMES(LAYOUT_DSP_OPTIMAL1, 0x11),
  STAFFA_UDO_NAMES(LAYOUT_DSP_OPTIMAL2, 0x12),
  STAFFA_UDO_NAMES(LAYOUT_NULL, 0x13), /* The tensor was left out, and has no memory. */
  STAFFA_UDO_NAMES(LAYOUT_LAST, 0xFFFFFFFF)
} SnpeUdo_TensorLayout_t,
    Udo_TensorLayout_t;

__extension__ typedef enum {
  STAFFA_UDO_NAMES(CORETYPE_UNDEFINED, 0),
  STAFFA_UDO_NAMES(CORETYPE_CPU, 1),
  STAFFA_UDO_NAMES(CORETYPE_GPU, 2),
  STAFFA_UDO_NAMES(CORETYPE_DSP, 4),
  STAFFA_UDO_NAMES(CORETYPE_LAST, 0xFFFFFFFF)
} SnpeUdo_CoreType_t,
    Udo_CoreType_t;

__extension__ typedef enum {
  STAFFA_UDO_NAMES(PARAMTYPE_SCALAR, 0),
  STAFFA_UDO_NAMES(PARAMTYPE_STRING, 1),
  STAFFA_UDO_NAMES(PARAMTYPE_TENSOR, 2),
  STAFFA_UDO_NAMES(PARAMTYPE_LAST, 0xFFFFFFFF)
} SnpeUdo_ParamType_t,
    Udo_ParamType_t;

__extension__ typedef enum {
  STAFFA_UDO_NAMES(QUANTIZATION_NONE, 0),
  STAFFA_UDO_NAMES(QUANTIZATION_TF, 1),
  STAFFA_UDO_NAMES(QUANTIZATION_QMN, 2), /* It has no parameters, so Staffa refuses it. */
  STAFFA_UDO_NAMES(QUANTIZATION_LAST, 0xFFFFFFFF)
} SnpeUdo_QuantizationType_t,
    Udo_QuantizationType_t;

typedef uint32_t SnpeUdo_Bitmask_t, Udo_Bitmask_t;
typedef char *SnpeUdo_String_t, *Udo_String_t;

typedef struct {
  uint32_t major;
  uint32_t minor;
  uint32_t teeny;
} SnpeUdo_Version_t, Udo_Version_t;

typedef struct {
  SnpeUdo_Version_t libVersion; /* The author's own. */
  SnpeUdo_Version_t apiVersion;
} SnpeUdo_LibVersion_t;

typedef struct {
  SnpeUdo_Version_t apiVersion;
} Udo_PkgVersion_t;

typedef union {
  float floatValue;
  uint32_t uint32Value;
  int32_t int32Value;
  uint16_t uint16Value;
  int16_t int16Value;
  uint8_t uint8Value;
  int8_t int8Value;
} SnpeUdo_Value_t, Udo_Value_t;

typedef struct {
  SnpeUdo_DataType_t dataType;
  SnpeUdo_Value_t dataValue;
} SnpeUdo_ScalarParam_t, Udo_ScalarParam_t;

/* step = (maxValue - minValue) / (2^bits - 1); real = step * (code + round(minValue / step)) */
typedef struct {
  float minValue;
  float maxValue;
} SnpeUdo_TFQuantize_t, Udo_TFQuantize_t;

typedef struct {
  SnpeUdo_QuantizationType_t quantizeType;
  __extension__ union {
    SnpeUdo_TFQuantize_t TFParams;
  };
} SnpeUdo_QuantizeParams_t, Udo_QuantizeParams_t;

typedef struct {
  SnpeUdo_CoreType_t coreType;
  SnpeUdo_DataType_t dataType;
} SnpeUdo_PerCoreDatatype_t, Udo_PerCoreDatatype_t;

typedef struct {
  uint32_t* maxDimensions;  /* What the memory has room for. */
  uint32_t* currDimensions; /* What is in use. */
  SnpeUdo_QuantizeParams_t quantizeParams;
  uint32_t tensorRank;
  SnpeUdo_DataType_t dataType;
  SnpeUdo_TensorLayout_t layout;
  void* tensorData; /* A parameter's elements. For an input or output, see the core's header. */
} SnpeUdo_TensorParam_t, Udo_TensorParam_t;

typedef struct {
  SnpeUdo_String_t tensorName;
  SnpeUdo_TensorLayout_t layout;
  SnpeUdo_PerCoreDatatype_t* perCoreDatatype;
  bool repeated; /* It stands for any number of tensors. */
  bool isStatic; /* Padding before API 1.6. */
} SnpeUdo_TensorInfo_t, Udo_TensorInfo_t;

typedef struct {
  SnpeUdo_ParamType_t paramType;
  SnpeUdo_String_t paramName;
  __extension__ union {
    SnpeUdo_ScalarParam_t scalarParam;
    SnpeUdo_TensorParam_t tensorParam;
    SnpeUdo_String_t stringParam;
  };
} SnpeUdo_Param_t, Udo_Param_t;

typedef struct {
  SnpeUdo_CoreType_t udoCoreType;
  SnpeUdo_Bitmask_t operationCalculationTypes;
} SnpeUdo_OpCoreInfo_t, Udo_OpCoreInfo_t;

/* Staffa reads only the first two fields, since generated packages leave the others unset or wrong. */
typedef struct {
  SnpeUdo_String_t operationType;
  SnpeUdo_Bitmask_t supportedByCores;
  uint32_t numOfStaticParams;
  SnpeUdo_Param_t* staticParams;
  uint32_t numOfInputs;
  SnpeUdo_String_t* inputNames;
  uint32_t numOfOutputs;
  SnpeUdo_String_t* outputNames;
  uint32_t numOfCoreInfo;
  SnpeUdo_OpCoreInfo_t* opPerCoreInfo;
  SnpeUdo_TensorInfo_t* inputInfos;
  SnpeUdo_TensorInfo_t* outputInfos;
} SnpeUdo_OperationInfo_t, Udo_OperationInfo_t;

typedef struct {
  SnpeUdo_CoreType_t udoCoreType;
  SnpeUdo_String_t libraryName;
} SnpeUdo_LibraryInfo_t, Udo_LibraryInfo_t;

typedef struct {
  SnpeUdo_String_t packageName;
  SnpeUdo_Bitmask_t supportedCoreTypes;
  uint32_t numOfImplementationLib;
  SnpeUdo_LibraryInfo_t* implementationLib;
  SnpeUdo_String_t operationsString; /* The types, with spaces between them. */
  uint32_t numOfOperations;
  SnpeUdo_OperationInfo_t* operationsInfo;
} SnpeUdo_RegInfo_t, Udo_RegInfo_t;

typedef struct {
  SnpeUdo_CoreType_t udoCoreType;
  SnpeUdo_String_t packageName;
  SnpeUdo_String_t operationsString;
  uint32_t numOfOperations;
} SnpeUdo_ImpInfo_t, Udo_ImpInfo_t;

/* One node, as one core would get it. Its inputs and outputs have no data. */
typedef struct {
  SnpeUdo_CoreType_t udoCoreType;
  SnpeUdo_String_t operationType;
  uint32_t numOfStaticParams;
  SnpeUdo_Param_t* staticParams;
  uint32_t numOfInputs;
  SnpeUdo_TensorParam_t* inputs;
  uint32_t numOfOutputs;
  SnpeUdo_TensorParam_t* outputs;
} SnpeUdo_OpDefinition_t, Udo_OpDefinition_t;

/* Packages are built elsewhere, so every size and offset is fixed: for 64-bit pointers, and for 32-bit. */
#define STAFFA_UDO_SIZE(type, wide, narrow) \
  STAFFA_UDO_ASSERT(sizeof(SnpeUdo_##type##_t) == (sizeof(void*) == 8 ? (wide) : (narrow)))
#define STAFFA_UDO_AT(type, field, wide, narrow) \
  STAFFA_UDO_ASSERT(offsetof(SnpeUdo_##type##_t, field) == (sizeof(void*) == 8 ? (wide) : (narrow)))

#include "UdoLayoutChecks.h"

#endif
