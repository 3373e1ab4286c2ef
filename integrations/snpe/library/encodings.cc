// What the elements of a user buffer mean.
#include "DlSystem/IUserBuffer.h"
#include "kinds.h"

using namespace staffa::snpe_library;

namespace {

Snpe_UserBufferEncoding_ElementType_t element_type(UserBufferEncoding::ElementType_t type) {
  return static_cast<Snpe_UserBufferEncoding_ElementType_t>(type);
}

Handle create_encoding(const UserBufferEncoding& encoding) {
  return guarded([&] {
    if (encoding.getElementType() == UserBufferEncoding::ElementType_t::UNKNOWN)
      refuse(Code::SNPE_DLSYSTEM_BUFFERENCODING_UNKNOWN, "this encoding does not have that number of bits");
    return adopt(encoding.copy());
  });
}

Handle copy_encoding(Handle encoding) {
  return guarded([&] { return adopt(get<UserBufferEncoding>(encoding).copy()); });
}

UserBufferEncodingTfN& steps_in(Handle handle) {
  auto& encoding = get<UserBufferEncoding>(handle);
  if (!encoding.is_coded())
    refuse(Code::SNPE_DLSYSTEM_BUFFER_CAST_FAILED, "the encoding is not TfN, so it has no steps");
  return static_cast<UserBufferEncodingTfN&>(encoding);
}

}  // namespace

Snpe_ErrorCode_t Snpe_UserBufferEncoding_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncoding_GetElementType(Handle encoding) {
  return guarded([&] { return element_type(get<UserBufferEncoding>(encoding).getElementType()); });
}
size_t Snpe_UserBufferEncoding_GetElementSize(Handle encoding) {
  return guarded([&] { return get<UserBufferEncoding>(encoding).getElementSize(); });
}

Handle Snpe_UserBufferEncodingFloat_Create() { return create_encoding(UserBufferEncodingFloat()); }
Handle Snpe_UserBufferEncodingFloat_CreateCopy(Handle encoding) { return copy_encoding(encoding); }
Snpe_ErrorCode_t Snpe_UserBufferEncodingFloat_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingFloat_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}

Handle Snpe_UserBufferEncodingFloatN_Create(uint8_t bits) {
  return create_encoding(UserBufferEncodingFloatN(bits));
}
Handle Snpe_UserBufferEncodingFloatN_CreateCopy(Handle encoding) { return copy_encoding(encoding); }
Snpe_ErrorCode_t Snpe_UserBufferEncodingFloatN_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingFloatN_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}
Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingFloatN_GetTypeFromWidth(uint8_t bits) {
  return element_type(UserBufferEncodingFloatN::getTypeFromWidth(bits));
}

Handle Snpe_UserBufferEncodingIntN_Create(uint8_t bits) {
  return create_encoding(UserBufferEncodingIntN(bits));
}
Handle Snpe_UserBufferEncodingIntN_CreateCopy(Handle encoding) { return copy_encoding(encoding); }
Snpe_ErrorCode_t Snpe_UserBufferEncodingIntN_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingIntN_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}
Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingIntN_GetTypeFromWidth(uint8_t bits) {
  return element_type(UserBufferEncodingIntN::getTypeFromWidth(bits));
}

Handle Snpe_UserBufferEncodingUintN_Create(uint8_t bits) {
  return create_encoding(UserBufferEncodingUintN(bits));
}
Handle Snpe_UserBufferEncodingUintN_CreateCopy(Handle encoding) { return copy_encoding(encoding); }
Snpe_ErrorCode_t Snpe_UserBufferEncodingUintN_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingUintN_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}
Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingUintN_GetTypeFromWidth(uint8_t bits) {
  return element_type(UserBufferEncodingUintN::getTypeFromWidth(bits));
}

Handle Snpe_UserBufferEncodingBool_Create(uint8_t bits) {
  return create_encoding(UserBufferEncodingBool(bits));
}
Handle Snpe_UserBufferEncodingBool_CreateCopy(Handle encoding) { return copy_encoding(encoding); }
Snpe_ErrorCode_t Snpe_UserBufferEncodingBool_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingBool_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}

Handle Snpe_UserBufferEncodingUnsigned8Bit_Create() {
  return create_encoding(UserBufferEncodingUnsigned8Bit());
}
Handle Snpe_UserBufferEncodingUnsigned8Bit_CreateCopy(Handle encoding) { return copy_encoding(encoding); }
Snpe_ErrorCode_t Snpe_UserBufferEncodingUnsigned8Bit_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingUnsigned8Bit_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}

Handle Snpe_UserBufferEncodingTfN_Create(uint64_t zero, float step, uint8_t bits) {
  return create_encoding(UserBufferEncodingTfN(zero, step, bits));
}
Handle Snpe_UserBufferEncodingTfN_CreateCopy(Handle encoding) {
  return guarded([&] { return adopt(steps_in(encoding).copy()); });
}
Snpe_ErrorCode_t Snpe_UserBufferEncodingTfN_Delete(Handle encoding) {
  return destroy<UserBufferEncoding>(encoding);
}
size_t Snpe_UserBufferEncodingTfN_GetElementSize(Handle encoding) {
  return Snpe_UserBufferEncoding_GetElementSize(encoding);
}
Snpe_UserBufferEncoding_ElementType_t Snpe_UserBufferEncodingTfN_GetTypeFromWidth(uint8_t bits) {
  return element_type(UserBufferEncodingTfN::getTypeFromWidth(bits));
}
uint64_t Snpe_UserBufferEncodingTfN_GetStepExactly0(Handle encoding) {
  return guarded([&] { return steps_in(encoding).getStepExactly0(); });
}
float Snpe_UserBufferEncodingTfN_GetQuantizedStepSize(Handle encoding) {
  return guarded([&] { return steps_in(encoding).getQuantizedStepSize(); });
}
void Snpe_UserBufferEncodingTfN_SetStepExactly0(Handle encoding, uint64_t zero) {
  status_of([&] { steps_in(encoding).setStepExactly0(zero); });
}
void Snpe_UserBufferEncodingTfN_SetQuantizedStepSize(Handle encoding, float step) {
  status_of([&] { steps_in(encoding).setQuantizedStepSize(step); });
}
float Snpe_UserBufferEncodingTfN_GetMin(Handle encoding) {
  return guarded([&] { return steps_in(encoding).getMin(); });
}
float Snpe_UserBufferEncodingTfN_GetMax(Handle encoding) {
  return guarded([&] { return steps_in(encoding).getMax(); });
}
