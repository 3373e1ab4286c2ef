// The types that a tensor's elements can have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string_view>

#include "base/error.h"

namespace staffa {

// Numbered as in ONNX. `.stf` files and `staffa_type` hold these numbers.
enum class Type : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
};

std::optional<Type> type_from_number(int64_t number);
std::string_view name_of(Type type);  // NumPy's name; a NUL follows it.
int64_t size_of(Type type);
std::ostream& operator<<(std::ostream& out, Type type);

constexpr bool is_float(Type type) {
  return type == Type::kFloat16 || type == Type::kFloat32 || type == Type::kFloat64;
}
constexpr bool is_signed_integer(Type type) {
  return type == Type::kInt8 || type == Type::kInt16 || type == Type::kInt32 || type == Type::kInt64;
}
constexpr bool is_integer(Type type) { return !is_float(type) && type != Type::kBool; }

// A bool is a byte that holds 0 or 1, and compares and combines as one.
constexpr Type bool_as_byte(Type type) { return type == Type::kBool ? Type::kUint8 : type; }

// Calls `visitor` with a zero of the C++ type that does arithmetic for `type`.
template <typename Visitor>
decltype(auto) visit_arithmetic(Type type, Visitor&& visitor) {
  switch (type) {
    case Type::kFloat32:
      return visitor(float{});
    case Type::kFloat64:
      return visitor(double{});
    case Type::kUint8:
      return visitor(uint8_t{});
    case Type::kInt8:
      return visitor(int8_t{});
    case Type::kUint16:
      return visitor(uint16_t{});
    case Type::kInt16:
      return visitor(int16_t{});
    case Type::kUint32:
      return visitor(uint32_t{});
    case Type::kInt32:
      return visitor(int32_t{});
    case Type::kUint64:
      return visitor(uint64_t{});
    case Type::kInt64:
      return visitor(int64_t{});
    case Type::kBool:
    case Type::kFloat16:
      break;
  }
  fail(Status::kUnsupported, "arithmetic on ", type, " is not supported");
}

}  // namespace staffa
