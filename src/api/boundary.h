// What every function of the C API does at the boundary: checks pointers, and lets no exception out.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "runtime/binding.h"
#include "staffa/staffa.h"

namespace staffa::c_api {

// Keeps the current exception's message for staffa_last_error, and gives its status.
staffa_status report_current_exception() noexcept;
void clear_last_error();

template <typename Work>
staffa_status guarded(const Work& work) noexcept {
  try {
    work();
    return STAFFA_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(Status::kInvalidArgument, "'", name, "' is null");
  return *pointer;
}

// Clears a result first, so that it is null after a failure.
template <typename T>
T*& result(T** pointer, const char* name) {
  return required(pointer, name) = nullptr;
}

template <typename T>
std::span<const T> array(const T* items, size_t count, const char* name) {
  return {count > 0 ? &required(items, name) : nullptr, count};
}

inline std::string text(const char* pointer, const char* name) { return &required(pointer, name); }
std::vector<std::string> texts(const char* const* items, size_t count, const char* name);

void check_struct_size(const void* given, size_t given_size, size_t own_size);

// A struct from an older header gets zeros for the fields that it lacks. One from a newer header is taken
// when the fields unknown here are zero.
template <typename Struct>
Struct read_struct(const Struct* given) {
  Struct own{};
  if (given == nullptr) return own;
  check_struct_size(given, given->struct_size, sizeof(Struct));
  std::memcpy(&own, given, std::min(given->struct_size, sizeof(Struct)));
  return own;
}

Type to_type(staffa_type number);
TensorView to_view(const staffa_tensor* tensor);
// As many fields as its `struct_size` covers.
void fill_in(staffa_tensor* tensor, const TensorView& dense);

}  // namespace staffa::c_api
