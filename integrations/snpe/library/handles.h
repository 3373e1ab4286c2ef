// A handle is a number that is never given twice. SNPE's own samples delete some handles twice, and others
// after their owners, so a pointer would not do.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "boundary.h"

namespace staffa::snpe_library {

using Handle = void*;

// The name of the kind of handle that stands for a T. kinds.h has them all.
template <typename T>
inline constexpr std::string_view kKind;

Handle add_handle(std::string_view kind, std::shared_ptr<void> object);
// The same handle for as long as `owner` lasts, which `object` must too.
Handle lend_handle(std::string_view kind, void* object, Handle owner);
// The object, whose pointer owns nothing if it is lent. Throws unless the handle is of that kind.
std::shared_ptr<void> find_handle(std::string_view kind, Handle handle);
// Deleting a lent handle does nothing.
void delete_handle(std::string_view kind, Handle handle);
bool is_live(Handle handle);

template <typename T>
std::shared_ptr<T> share(Handle handle) {
  static_assert(!kKind<T>.empty());
  return std::static_pointer_cast<T>(find_handle(kKind<T>, handle));
}

template <typename T>
T& get(Handle handle) {
  return *share<T>(handle);
}

// Null stands for a failure of the C++ interface, which has left its cause.
template <typename T>
Handle adopt(std::unique_ptr<T> object) {
  static_assert(!kKind<T>.empty());
  require(object != nullptr);
  return add_handle(kKind<T>, std::move(object));
}

template <typename T>
Handle give(T value) {
  return adopt(std::make_unique<T>(std::move(value)));
}

template <typename T>
Handle lend(T& object, Handle owner) {
  static_assert(!kKind<T>.empty());
  return lend_handle(kKind<T>, &object, owner);
}

// These four are whole functions of the C interface.
template <typename T>
Handle create() noexcept {
  return guarded([] { return give(T()); });
}

template <typename T>
Handle create_copy(Handle original) noexcept {
  return guarded([&] { return give(get<T>(original)); });
}

template <typename T>
Snpe_ErrorCode_t assign(Handle source, Handle destination) noexcept {
  return status_of([&] { get<T>(destination) = get<T>(source); });
}

template <typename T>
Snpe_ErrorCode_t destroy(Handle handle) noexcept {
  return status_of([&] { delete_handle(kKind<T>, handle); });
}

}  // namespace staffa::snpe_library
