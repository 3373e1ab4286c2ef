// The interface's cores, data types, layouts and error codes, and what each means here.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>

#include "base/tensor.h"
#include "staffa/SnpeUdo/UdoBase.h"

namespace staffa::udo {

enum class Core : uint8_t { kCpu, kGpu, kDsp };
constexpr std::array kCores = {Core::kCpu, Core::kGpu, Core::kDsp};

constexpr SnpeUdo_CoreType_t bit_of(Core core) {
  return static_cast<SnpeUdo_CoreType_t>(1U << static_cast<int>(core));
}
std::string_view core_name(Core core);

// The value of an operator's parameter.
using Setting = std::variant<std::string, Tensor>;

using DataType = SnpeUdo_DataType_t;
constexpr DataType kUnstated = SNPE_UDO_DATATYPE_LAST;

struct CoreTypes {
  DataType& operator[](Core core) { return types[static_cast<size_t>(core)]; }
  DataType operator[](Core core) const { return types[static_cast<size_t>(core)]; }

  std::array<DataType, kCores.size()> types = {kUnstated, kUnstated, kUnstated};
};

// These two fail on what is no data type. A name is a config's, such as FIXED_8.
DataType type_named(std::string_view name);
DataType type_numbered(int64_t number);
std::string_view type_name(DataType type);
Type storage_of(DataType type);
// 0 for a type that is not fixed point.
int fixed_bits(DataType type);
// The interface has no bool, and nothing of 64 bits.
DataType nearest_type(Type type);

using Layout = SnpeUdo_TensorLayout_t;
// These two fail on a layout that is not defined.
Layout layout_named(std::string_view name);
Layout layout_numbered(int64_t number);
// The order of axes that takes a model's tensor, whose channels come first, to `layout`.
Shape axis_order(Layout layout, size_t rank);
// The one that takes it back.
Shape inverse_axis_order(Layout layout, size_t rank);

// Fails unless `code` is success, with a sentence that names the entry point and the cause.
void check_result(uint32_t code, std::string_view entry_point);
// Fails unless a library of this version of the interface can be called.
void check_api_version(uint32_t major, uint32_t minor);
// Says what a library that lacks this entry point is likely to be.
[[noreturn]] void fail_for_missing(std::string_view symbol);

}  // namespace staffa::udo
