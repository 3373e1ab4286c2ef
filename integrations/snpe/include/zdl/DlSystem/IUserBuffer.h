/* The application's own memory, and what its elements mean. Snpe_Util_CreateUserBuffer makes a buffer. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_IUSERBUFFER_H
#define STAFFA_SNPE_IUSERBUFFER_H

#include "DlSystem/TensorShape.h"

typedef void* Snpe_IUserBuffer_Handle_t;
typedef void* Snpe_UserBufferEncoding_Handle_t;
typedef void* Snpe_UserBufferSource_Handle_t;

SNPE_API Snpe_ErrorCode_t Snpe_IUserBuffer_Delete(Snpe_IUserBuffer_Handle_t buffer);
SNPE_API int Snpe_IUserBuffer_SetBufferAddress(Snpe_IUserBuffer_Handle_t buffer, void* address);
SNPE_API int Snpe_IUserBuffer_SetBufferAddressOffset(Snpe_IUserBuffer_Handle_t buffer, uint64_t offset);
SNPE_API size_t Snpe_IUserBuffer_GetSize(Snpe_IUserBuffer_Handle_t buffer);
/* The bytes of the elements that the last run wrote. */
SNPE_API size_t Snpe_IUserBuffer_GetOutputSize(Snpe_IUserBuffer_Handle_t buffer);
SNPE_API Snpe_TensorShape_Handle_t Snpe_IUserBuffer_GetStrides_Ref(Snpe_IUserBuffer_Handle_t buffer);
SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_IUserBuffer_GetEncoding_Ref(Snpe_IUserBuffer_Handle_t buffer);

typedef enum {
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_UNKNOWN = 0,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_FLOAT = 1,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_UNSIGNED8BIT = 2,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_FLOAT16 = 3,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_TF8 = 10,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_TF16 = 11,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_INT32 = 12,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_UINT32 = 13,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_INT8 = 14,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_UINT8 = 15,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_INT16 = 16,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_UINT16 = 17,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_BOOL8 = 18,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_INT64 = 19,
  SNPE_USERBUFFERENCODING_ELEMENTTYPE_UINT64 = 20
} Snpe_UserBufferEncoding_ElementType_t;

/* Every encoding is one kind of handle, which each of the _Delete functions below takes. */
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncoding_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_UserBufferEncoding_ElementType_t
Snpe_UserBufferEncoding_GetElementType(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncoding_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);

SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingFloat_Create(void);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingFloat_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncodingFloat_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingFloat_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);

SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingFloatN_Create(uint8_t bits);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingFloatN_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncodingFloatN_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingFloatN_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingFloatN_GetTypeFromWidth(uint8_t bits);

SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingIntN_Create(uint8_t bits);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingIntN_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncodingIntN_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingIntN_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingIntN_GetTypeFromWidth(uint8_t bits);

SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingUintN_Create(uint8_t bits);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingUintN_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncodingUintN_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingUintN_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingUintN_GetTypeFromWidth(uint8_t bits);

SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingBool_Create(uint8_t bits);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingBool_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncodingBool_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingBool_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);

/* The numbers 0 to 255. */
SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingUnsigned8Bit_Create(void);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingUnsigned8Bit_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t
Snpe_UserBufferEncodingUnsigned8Bit_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingUnsigned8Bit_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);

/* real = (code - zero) * step. A run sets these two on the encoding of an output's buffer. */
SNPE_API Snpe_UserBufferEncoding_Handle_t Snpe_UserBufferEncodingTfN_Create(uint64_t zero, float step,
                                                                            uint8_t bits);
SNPE_API Snpe_UserBufferEncoding_Handle_t
Snpe_UserBufferEncodingTfN_CreateCopy(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferEncodingTfN_Delete(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API size_t Snpe_UserBufferEncodingTfN_GetElementSize(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingTfN_GetTypeFromWidth(uint8_t bits);
SNPE_API uint64_t Snpe_UserBufferEncodingTfN_GetStepExactly0(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API float Snpe_UserBufferEncodingTfN_GetQuantizedStepSize(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API void Snpe_UserBufferEncodingTfN_SetStepExactly0(Snpe_UserBufferEncoding_Handle_t encoding,
                                                         uint64_t zero);
SNPE_API void Snpe_UserBufferEncodingTfN_SetQuantizedStepSize(Snpe_UserBufferEncoding_Handle_t encoding,
                                                              float step);
SNPE_API float Snpe_UserBufferEncodingTfN_GetMin(Snpe_UserBufferEncoding_Handle_t encoding);
SNPE_API float Snpe_UserBufferEncodingTfN_GetMax(Snpe_UserBufferEncoding_Handle_t encoding);

typedef enum {
  SNPE_USERBUFFERSOURCE_SOURCETYPE_UNKNOWN = 0,
  SNPE_USERBUFFERSOURCE_SOURCETYPE_CPU = 1,
  SNPE_USERBUFFERSOURCE_SOURCETYPE_GLBUFFER = 2
} Snpe_UserBufferSource_SourceType_t;

/* Staffa takes no GL buffers, so making a user buffer from this source is an error. */
SNPE_API Snpe_UserBufferSource_Handle_t Snpe_UserBufferSourceGLBuffer_Create(void);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferSourceGLBuffer_Delete(Snpe_UserBufferSource_Handle_t source);
SNPE_API Snpe_ErrorCode_t Snpe_UserBufferSource_Delete(Snpe_UserBufferSource_Handle_t source);
SNPE_API Snpe_UserBufferSource_SourceType_t
Snpe_UserBufferSource_GetSourceType(Snpe_UserBufferSource_Handle_t source);

#endif
