// Items by name.
#include <string>

#include "DlSystem/IOBufferDataTypeMap.h"
#include "DlSystem/TensorMap.h"
#include "DlSystem/TensorShapeMap.h"
#include "DlSystem/UserBufferMap.h"
#include "DlSystem/UserMemoryMap.h"
#include "kinds.h"

using namespace staffa::snpe_library;

namespace {

template <typename Map>
auto item_in(Handle handle, const char* name) {
  const auto& map = get<Map>(handle);
  if (!map.has(required(name, "name")))
    refuse(Code::SNPE_DLSYSTEM_NAME_NOT_FOUND, "the " + std::string(kKind<Map>) + " has no '" + name + "'");
  return map.item(name);
}

template <typename Map, typename Item>
void add_item(Handle map, const char* name, Handle item) {
  get<Item>(item);
  get<Map>(map).add(required(name, "name"), item);
}

// It is not the item's own handle, since some applications delete what they are lent.
template <typename Map, typename Item>
Handle lend_item(Handle map, const char* name) {
  Handle item = item_in<Map>(map, name);
  return lend(get<Item>(item), item);
}

}  // namespace

Handle Snpe_TensorMap_Create() { return create<TensorHandles>(); }
Handle Snpe_TensorMap_CreateCopy(Handle map) { return create_copy<TensorHandles>(map); }
Snpe_ErrorCode_t Snpe_TensorMap_Assign(Handle source, Handle destination) {
  return assign<TensorHandles>(source, destination);
}
Snpe_ErrorCode_t Snpe_TensorMap_Delete(Handle map) { return destroy<TensorHandles>(map); }
void Snpe_TensorMap_Add(Handle map, const char* name, Handle tensor) {
  status_of([&] { add_item<TensorHandles, ITensor>(map, name, tensor); });
}
void Snpe_TensorMap_Remove(Handle map, const char* name) {
  status_of([&] { get<TensorHandles>(map).remove(required(name, "name")); });
}
void Snpe_TensorMap_Clear(Handle map) {
  status_of([&] { get<TensorHandles>(map).clear(); });
}
size_t Snpe_TensorMap_Size(Handle map) {
  return guarded([&] { return get<TensorHandles>(map).size(); });
}
Handle Snpe_TensorMap_GetTensor_Ref(Handle map, const char* name) {
  return guarded([&] { return lend_item<TensorHandles, ITensor>(map, name); });
}
Handle Snpe_TensorMap_GetTensorNames(Handle map) {
  return guarded([&] { return give(get<TensorHandles>(map).names()); });
}

Handle Snpe_UserBufferMap_Create() { return create<UserBufferHandles>(); }
Handle Snpe_UserBufferMap_CreateCopy(Handle map) { return create_copy<UserBufferHandles>(map); }
Snpe_ErrorCode_t Snpe_UserBufferMap_Assign(Handle source, Handle destination) {
  return assign<UserBufferHandles>(source, destination);
}
Snpe_ErrorCode_t Snpe_UserBufferMap_Delete(Handle map) { return destroy<UserBufferHandles>(map); }
Snpe_ErrorCode_t Snpe_UserBufferMap_Add(Handle map, const char* name, Handle buffer) {
  return status_of([&] { add_item<UserBufferHandles, IUserBuffer>(map, name, buffer); });
}
Snpe_ErrorCode_t Snpe_UserBufferMap_Remove(Handle map, const char* name) {
  return status_of([&] { get<UserBufferHandles>(map).remove(required(name, "name")); });
}
Snpe_ErrorCode_t Snpe_UserBufferMap_Clear(Handle map) {
  return status_of([&] { get<UserBufferHandles>(map).clear(); });
}
size_t Snpe_UserBufferMap_Size(Handle map) {
  return guarded([&] { return get<UserBufferHandles>(map).size(); });
}
Handle Snpe_UserBufferMap_GetUserBuffer_Ref(Handle map, const char* name) {
  return guarded([&] { return lend_item<UserBufferHandles, IUserBuffer>(map, name); });
}
Handle Snpe_UserBufferMap_GetUserBufferNames(Handle map) {
  return guarded([&] { return give(get<UserBufferHandles>(map).names()); });
}

Handle Snpe_TensorShapeMap_Create() { return create<TensorShapeMap>(); }
Handle Snpe_TensorShapeMap_CreateCopy(Handle map) { return create_copy<TensorShapeMap>(map); }
Snpe_ErrorCode_t Snpe_TensorShapeMap_Assign(Handle source, Handle destination) {
  return assign<TensorShapeMap>(source, destination);
}
Snpe_ErrorCode_t Snpe_TensorShapeMap_Delete(Handle map) { return destroy<TensorShapeMap>(map); }
Snpe_ErrorCode_t Snpe_TensorShapeMap_Add(Handle map, const char* name, Handle shape) {
  return status_of([&] { get<TensorShapeMap>(map).add(required(name, "name"), get<TensorShape>(shape)); });
}
Snpe_ErrorCode_t Snpe_TensorShapeMap_Remove(Handle map, const char* name) {
  return status_of([&] { get<TensorShapeMap>(map).remove(required(name, "name")); });
}
Snpe_ErrorCode_t Snpe_TensorShapeMap_Clear(Handle map) {
  return status_of([&] { get<TensorShapeMap>(map).clear(); });
}
size_t Snpe_TensorShapeMap_Size(Handle map) {
  return guarded([&] { return get<TensorShapeMap>(map).size(); });
}
Handle Snpe_TensorShapeMap_GetTensorShape(Handle map, const char* name) {
  return guarded([&] { return give(item_in<TensorShapeMap>(map, name)); });
}
Handle Snpe_TensorShapeMap_GetTensorShapeNames(Handle map) {
  return guarded([&] { return give(get<TensorShapeMap>(map).names()); });
}

Handle Snpe_UserMemoryMap_Create() { return create<UserMemoryMap>(); }
Handle Snpe_UserMemoryMap_Copy(Handle map) { return create_copy<UserMemoryMap>(map); }
Snpe_ErrorCode_t Snpe_UserMemoryMap_Assign(Handle source, Handle destination) {
  return assign<UserMemoryMap>(source, destination);
}
Snpe_ErrorCode_t Snpe_UserMemoryMap_Delete(Handle map) { return destroy<UserMemoryMap>(map); }
Snpe_ErrorCode_t Snpe_UserMemoryMap_Add(Handle map, const char* name, void* address) {
  return status_of([&] { get<UserMemoryMap>(map).add(required(name, "name"), address); });
}
Snpe_ErrorCode_t Snpe_UserMemoryMap_AddFdOffset(Handle map, const char* name, void* address, size_t, int32_t,
                                                uint64_t) {
  return Snpe_UserMemoryMap_Add(map, name, address);
}
Snpe_ErrorCode_t Snpe_UserMemoryMap_Remove(Handle map, const char* name) {
  return status_of([&] { get<UserMemoryMap>(map).remove(required(name, "name")); });
}
Snpe_ErrorCode_t Snpe_UserMemoryMap_Clear(Handle map) {
  return status_of([&] { get<UserMemoryMap>(map).clear(); });
}
size_t Snpe_UserMemoryMap_Size(Handle map) {
  return guarded([&] { return get<UserMemoryMap>(map).size(); });
}
Handle Snpe_UserMemoryMap_GetUserBufferNames(Handle map) {
  return guarded([&] { return give(get<UserMemoryMap>(map).names()); });
}
size_t Snpe_UserMemoryMap_GetUserMemoryAddressCount(Handle map, const char* name) {
  return guarded([&] { return get<UserMemoryMap>(map).getUserMemoryAddressCount(name); });
}
void* Snpe_UserMemoryMap_GetUserMemoryAddressAtIndex(Handle map, const char* name, uint32_t index) {
  return guarded([&] { return get<UserMemoryMap>(map).getUserMemoryAddressAtIndex(name, index); });
}

Handle Snpe_IOBufferDataTypeMap_Create() { return create<IOBufferDataTypeMap>(); }
Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Delete(Handle map) { return destroy<IOBufferDataTypeMap>(map); }
Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Add(Handle map, const char* name, Snpe_IOBufferDataType_t type) {
  return status_of([&] {
    get<IOBufferDataTypeMap>(map).add(required(name, "name"), static_cast<IOBufferDataType_t>(type));
  });
}
Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Remove(Handle map, const char* name) {
  return status_of([&] { get<IOBufferDataTypeMap>(map).remove(required(name, "name")); });
}
Snpe_ErrorCode_t Snpe_IOBufferDataTypeMap_Clear(Handle map) {
  return status_of([&] { get<IOBufferDataTypeMap>(map).clear(); });
}
size_t Snpe_IOBufferDataTypeMap_Size(Handle map) {
  return guarded([&] { return get<IOBufferDataTypeMap>(map).size(); });
}
int Snpe_IOBufferDataTypeMap_Empty(Handle map) {
  return guarded([&] { return get<IOBufferDataTypeMap>(map).empty(); });
}
int Snpe_IOBufferDataTypeMap_Find(Handle map, const char* name) {
  return guarded([&] { return get<IOBufferDataTypeMap>(map).find(name); });
}
Snpe_IOBufferDataType_t Snpe_IOBufferDataTypeMap_GetBufferDataType(Handle map, const char* name) {
  return guarded([&] {
    return static_cast<Snpe_IOBufferDataType_t>(get<IOBufferDataTypeMap>(map).getBufferDataType(name));
  });
}
Snpe_IOBufferDataType_t Snpe_IOBufferDataTypeMap_GetBufferDataTypeOfFirst(Handle map) {
  return guarded([&] {
    return static_cast<Snpe_IOBufferDataType_t>(get<IOBufferDataTypeMap>(map).getBufferDataType());
  });
}
