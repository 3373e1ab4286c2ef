#include "api/boundary.h"

#include <algorithm>
#include <new>

namespace staffa::c_api {
namespace {

static_assert(static_cast<int>(Status::kInvalidArgument) == STAFFA_INVALID_ARGUMENT &&
              static_cast<int>(Status::kTimedOut) == STAFFA_TIMED_OUT);

constexpr const char* kOutOfMemory = "out of memory";

thread_local std::string stored_message;
thread_local const char* last_message = "";

staffa_status report(staffa_status status, const char* message) noexcept {
  try {
    stored_message = message;
    last_message = stored_message.c_str();
  } catch (const std::bad_alloc&) {
    last_message = kOutOfMemory;
  }
  return status;
}

}  // namespace

staffa_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<staffa_status>(error.status()), error.what());
  } catch (const std::bad_alloc&) {
    return report(STAFFA_OUT_OF_MEMORY, kOutOfMemory);
  } catch (const std::length_error&) {
    return report(STAFFA_OUT_OF_MEMORY, kOutOfMemory);
  } catch (const std::exception& error) {
    return report(STAFFA_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(STAFFA_INTERNAL_ERROR, "a callback threw an exception");
  }
}

void clear_last_error() { last_message = ""; }

std::vector<std::string> texts(const char* const* items, size_t count, const char* name) {
  std::vector<std::string> copies;
  for (const char* item : array(items, count, name)) copies.push_back(text(item, name));
  return copies;
}

void check_struct_size(const void* given, size_t given_size, size_t own_size) {
  constexpr size_t kPlausible = 4096;
  if (given_size < sizeof(size_t) || given_size > kPlausible) {
    fail(Status::kInvalidArgument, "'struct_size' is ", given_size, "; set it to the struct's sizeof");
  }
  const auto unknown =
      std::span(static_cast<const std::byte*>(given), given_size).subspan(std::min(given_size, own_size));
  if (std::ranges::any_of(unknown, [](std::byte byte) { return byte != std::byte{0}; })) {
    fail(Status::kUnsupported, "a struct sets a field that this release, ", staffa_version(),
         ", does not have");
  }
}

Type to_type(staffa_type number) {
  const std::optional<Type> type = type_from_number(number);
  if (!type) fail(Status::kInvalidArgument, number, " is no staffa_type");
  return *type;
}

void fill_in(staffa_tensor* tensor, const TensorView& dense) {
  const size_t size = required(tensor, "tensor").struct_size;
  if (size < sizeof(size_t))
    fail(Status::kInvalidArgument, "'struct_size' is ", size, "; set it to the struct's sizeof");
  const staffa_tensor filled{.struct_size = size,
                             .type = static_cast<staffa_type>(dense.type),
                             .rank = dense.shape.size(),
                             .shape = dense.shape.data(),
                             .data = dense.data,
                             .byte_size = dense.capacity};
  std::memcpy(tensor, &filled, std::min(size, sizeof(filled)));
}

TensorView to_view(const staffa_tensor* tensor) {
  const staffa_tensor given = read_struct(&required(tensor, "tensor"));
  const std::span<const int64_t> shape = array(given.shape, given.rank, "shape");
  if (given.rank > kMaxRank || std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail(Status::kInvalidArgument, "a tensor has at most ", kMaxRank, " dimensions, and none is negative");
  }
  return {to_type(given.type),
          shape,
          static_cast<std::byte*>(given.data),
          given.byte_size,
          {given.byte_strides, given.byte_strides != nullptr ? given.rank : 0}};
}

}  // namespace staffa::c_api

const char* staffa_last_error() { return staffa::c_api::last_message; }
const char* staffa_version() { return STAFFA_VERSION; }

const char* staffa_type_name(staffa_type type) {
  const auto known = staffa::type_from_number(type);
  return known ? staffa::name_of(*known).data()
               : nullptr;  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

size_t staffa_type_size(staffa_type type) {
  const auto known = staffa::type_from_number(type);
  return known ? staffa::size_of(*known) : 0;
}
