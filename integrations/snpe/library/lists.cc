// Lists of names, of sizes and of runtimes.
#include <string>

#include "DlSystem/RuntimeList.h"
#include "DlSystem/StringList.h"
#include "DlSystem/TensorShape.h"
#include "kinds.h"

using namespace staffa::snpe_library;

namespace {

void check_index(size_t index, size_t count, const char* items) {
  if (index < count) return;
  refuse(Code::SNPE_CAPI_BAD_ARGUMENT,
         "the index " + std::to_string(index) + " is past the " + std::to_string(count) + " " + items);
}

const size_t* sizes_at(const size_t* sizes, size_t count) {
  return count > 0 ? required(sizes, "array of sizes") : sizes;
}

size_t& size_at(Handle handle, size_t axis) {
  auto& shape = get<TensorShape>(handle);
  check_index(axis, shape.rank(), "sizes of the shape");
  return shape[axis];
}

Runtime_t& runtime_at(Handle handle, size_t index) {
  auto& list = get<RuntimeList>(handle);
  check_index(index, list.size(), "runtimes of the list");
  return list[index];
}

}  // namespace

Handle Snpe_StringList_Create() { return create<StringList>(); }
Handle Snpe_StringList_CreateCopy(Handle list) { return create_copy<StringList>(list); }
Snpe_ErrorCode_t Snpe_StringList_Assign(Handle source, Handle destination) {
  return assign<StringList>(source, destination);
}
Snpe_ErrorCode_t Snpe_StringList_Delete(Handle list) { return destroy<StringList>(list); }
Handle Snpe_StringList_CreateSize(size_t room) {
  return guarded([&] { return give(StringList(room)); });
}
Snpe_ErrorCode_t Snpe_StringList_Append(Handle list, const char* name) {
  return status_of([&] { get<StringList>(list).append(required(name, "name")); });
}
size_t Snpe_StringList_Size(Handle list) {
  return guarded([&] { return get<StringList>(list).size(); });
}
const char* Snpe_StringList_At(Handle list, size_t index) {
  return guarded([&] { return get<StringList>(list).at(index); }, "");
}
const char** Snpe_StringList_Begin(Handle list) {
  return guarded([&] { return get<StringList>(list).begin(); });
}
const char** Snpe_StringList_End(Handle list) {
  return guarded([&] { return get<StringList>(list).end(); });
}

Handle Snpe_TensorShape_Create() { return create<TensorShape>(); }
Handle Snpe_TensorShape_CreateCopy(Handle shape) { return create_copy<TensorShape>(shape); }
Snpe_ErrorCode_t Snpe_TensorShape_Assign(Handle source, Handle destination) {
  return assign<TensorShape>(source, destination);
}
Snpe_ErrorCode_t Snpe_TensorShape_Delete(Handle shape) { return destroy<TensorShape>(shape); }
Handle Snpe_TensorShape_CreateDimsSize(const size_t* sizes, size_t rank) {
  return guarded([&] { return give(TensorShape(sizes_at(sizes, rank), rank)); });
}
size_t Snpe_TensorShape_Rank(Handle shape) {
  return guarded([&] { return get<TensorShape>(shape).rank(); });
}
size_t Snpe_TensorShape_At(Handle shape, size_t axis) {
  return guarded([&] { return size_at(shape, axis); });
}
const size_t* Snpe_TensorShape_GetDimensions(Handle shape) {
  return guarded([&] { return get<TensorShape>(shape).getDimensions(); });
}
Snpe_ErrorCode_t Snpe_TensorShape_Set(Handle shape, size_t axis, size_t size) {
  return status_of([&] { size_at(shape, axis) = size; });
}
void Snpe_TensorShape_Concatenate(Handle shape, const size_t* sizes, size_t count) {
  status_of([&] { get<TensorShape>(shape).concatenate(sizes_at(sizes, count), count); });
}

Handle Snpe_RuntimeList_Create() { return create<RuntimeList>(); }
Handle Snpe_RuntimeList_CreateCopy(Handle list) { return create_copy<RuntimeList>(list); }
Snpe_ErrorCode_t Snpe_RuntimeList_Assign(Handle source, Handle destination) {
  return assign<RuntimeList>(source, destination);
}
Snpe_ErrorCode_t Snpe_RuntimeList_Delete(Handle list) { return destroy<RuntimeList>(list); }
Snpe_ErrorCode_t Snpe_RuntimeList_Add(Handle list, Snpe_Runtime_t runtime) {
  return status_of([&] { require(get<RuntimeList>(list).add(static_cast<Runtime_t>(runtime))); });
}
Snpe_ErrorCode_t Snpe_RuntimeList_Remove(Handle list, Snpe_Runtime_t runtime) {
  return status_of([&] { get<RuntimeList>(list).remove(static_cast<Runtime_t>(runtime)); });
}
Snpe_ErrorCode_t Snpe_RuntimeList_Clear(Handle list) {
  return status_of([&] { get<RuntimeList>(list).clear(); });
}
size_t Snpe_RuntimeList_Size(Handle list) {
  return guarded([&] { return get<RuntimeList>(list).size(); });
}
int Snpe_RuntimeList_Empty(Handle list) {
  return guarded([&] { return get<RuntimeList>(list).empty(); });
}
Snpe_Runtime_t Snpe_RuntimeList_GetRuntime(Handle list, int index) {
  return guarded([&] { return static_cast<Snpe_Runtime_t>(runtime_at(list, index)); }, SNPE_RUNTIME_UNSET);
}
Snpe_ErrorCode_t Snpe_RuntimeList_SetRuntime(Handle list, size_t index, Snpe_Runtime_t runtime) {
  return status_of([&] { runtime_at(list, index) = static_cast<Runtime_t>(runtime); });
}
Handle Snpe_RuntimeList_GetRuntimeListNames(Handle list) {
  return guarded([&] { return give(get<RuntimeList>(list).getRuntimeListNames()); });
}
Snpe_Runtime_t Snpe_RuntimeList_StringToRuntime(const char* name) {
  return guarded([&] { return static_cast<Snpe_Runtime_t>(RuntimeList::stringToRuntime(name)); },
                 SNPE_RUNTIME_UNSET);
}
const char* Snpe_RuntimeList_RuntimeToString(Snpe_Runtime_t runtime) {
  return RuntimeList::runtimeToString(static_cast<Runtime_t>(runtime));
}
