// Tensors, user buffers, and what a network says of them.
#include "DlSystem/IBufferAttributes.h"
#include "DlSystem/ITensor.h"
#include "DlSystem/IUserBuffer.h"
#include "SNPE/SNPEUtil.h"
#include "kinds.h"

using namespace staffa::snpe_library;

Handle Snpe_Util_CreateITensor(Handle shape) {
  return guarded(
      [&] { return adopt(SNPEFactory::getTensorFactory().createTensor(get<TensorShape>(shape))); });
}
Handle Snpe_Util_CreateITensorDataSize(Handle shape, const uint8_t* data, size_t bytes) {
  return guarded([&] {
    return adopt(SNPEFactory::getTensorFactory().createTensor(get<TensorShape>(shape), data, bytes));
  });
}

Snpe_ErrorCode_t Snpe_ITensor_Delete(Handle tensor) { return destroy<ITensor>(tensor); }
void* Snpe_ITensor_GetData(Handle tensor) {
  return guarded([&] { return get<ITensor>(tensor).begin().dataPointer(); });
}
Handle Snpe_ITensor_GetShape(Handle tensor) {
  return guarded([&] { return give(get<ITensor>(tensor).getShape()); });
}
size_t Snpe_ITensor_GetSize(Handle tensor) {
  return guarded([&] { return get<ITensor>(tensor).getSize(); });
}
int Snpe_ITensor_IsQuantized(Handle tensor) {
  return guarded([&] { return get<ITensor>(tensor).isQuantized(); });
}
float Snpe_ITensor_GetDelta(Handle tensor) {
  return guarded([&] { return get<ITensor>(tensor).GetDelta(); });
}
float Snpe_ITensor_GetOffset(Handle tensor) {
  return guarded([&] { return get<ITensor>(tensor).GetOffset(); });
}

Handle Snpe_Util_CreateUserBuffer(void* address, size_t bytes, Handle strides, Handle encoding) {
  return Snpe_Util_CreateUserBufferShared(address, bytes, 0, strides, encoding);
}
Handle Snpe_Util_CreateUserBufferShared(void* address, size_t bytes, uint64_t offset, Handle strides,
                                        Handle encoding) {
  return guarded([&] {
    return adopt(SNPEFactory::getUserBufferFactory().createUserBufferShared(
        address, bytes, offset, get<TensorShape>(strides), &get<UserBufferEncoding>(encoding)));
  });
}
Handle Snpe_Util_CreateUserBufferFromSource(void* address, size_t bytes, Handle strides, Handle encoding,
                                            Handle source) {
  return guarded([&] {
    return adopt(SNPEFactory::getUserBufferFactory().createUserBuffer(
        address, bytes, get<TensorShape>(strides), &get<UserBufferEncoding>(encoding),
        &get<UserBufferSource>(source)));
  });
}
Handle Snpe_Util_CreateUserGlBuffer(void* address, size_t bytes, Handle strides, Handle encoding,
                                    Handle source) {
  return Snpe_Util_CreateUserBufferFromSource(address, bytes, strides, encoding, source);
}

Snpe_ErrorCode_t Snpe_IUserBuffer_Delete(Handle buffer) { return destroy<IUserBuffer>(buffer); }
int Snpe_IUserBuffer_SetBufferAddress(Handle buffer, void* address) {
  return guarded([&] { return get<IUserBuffer>(buffer).setBufferAddress(address); });
}
int Snpe_IUserBuffer_SetBufferAddressOffset(Handle buffer, uint64_t offset) {
  return guarded([&] { return get<IUserBuffer>(buffer).setBufferAddressOffset(offset); });
}
size_t Snpe_IUserBuffer_GetSize(Handle buffer) {
  return guarded([&] { return get<IUserBuffer>(buffer).getSize(); });
}
size_t Snpe_IUserBuffer_GetOutputSize(Handle buffer) {
  return guarded([&] { return get<IUserBuffer>(buffer).getOutputSize(); });
}
Handle Snpe_IUserBuffer_GetStrides_Ref(Handle buffer) {
  return guarded(
      [&] { return lend(const_cast<TensorShape&>(get<IUserBuffer>(buffer).getStrides()), buffer); });
}
Handle Snpe_IUserBuffer_GetEncoding_Ref(Handle buffer) {
  return guarded([&] { return lend(get<IUserBuffer>(buffer).getEncoding(), buffer); });
}

Handle Snpe_UserBufferSourceGLBuffer_Create() {
  return guarded([&] { return give<UserBufferSource>(UserBufferSourceGLBuffer()); });
}
Snpe_ErrorCode_t Snpe_UserBufferSourceGLBuffer_Delete(Handle source) {
  return destroy<UserBufferSource>(source);
}

Snpe_ErrorCode_t Snpe_UserBufferSource_Delete(Handle source) { return destroy<UserBufferSource>(source); }
Snpe_UserBufferSource_SourceType_t Snpe_UserBufferSource_GetSourceType(Handle source) {
  return guarded([&] {
    return static_cast<Snpe_UserBufferSource_SourceType_t>(get<UserBufferSource>(source).getSourceType());
  });
}

Snpe_ErrorCode_t Snpe_IBufferAttributes_Delete(Handle attributes) {
  return destroy<IBufferAttributes>(attributes);
}
Handle Snpe_IBufferAttributes_GetDims(Handle attributes) {
  return guarded([&] { return give(get<IBufferAttributes>(attributes).getDims()); });
}
Handle Snpe_IBufferAttributes_GetAlignments(Handle attributes) {
  return guarded([&] { return give(get<IBufferAttributes>(attributes).getAlignments()); });
}
size_t Snpe_IBufferAttributes_GetElementSize(Handle attributes) {
  return guarded([&] { return get<IBufferAttributes>(attributes).getElementSize(); });
}
Snpe_UserBufferEncoding_ElementType_t Snpe_IBufferAttributes_GetEncodingType(Handle attributes) {
  return guarded([&] {
    return static_cast<Snpe_UserBufferEncoding_ElementType_t>(
        get<IBufferAttributes>(attributes).getEncodingType());
  });
}
Handle Snpe_IBufferAttributes_GetEncoding_Ref(Handle attributes) {
  return guarded([&] { return lend(*get<IBufferAttributes>(attributes).getEncoding(), attributes); });
}
