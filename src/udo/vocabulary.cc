#include "udo/vocabulary.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace staffa::udo {
namespace {

struct TypeFacts {
  DataType type;
  std::string_view name;
  Type storage;
  int fixed_bits = 0;
};

constexpr std::array<TypeFacts, 12> kTypes = {{{SNPE_UDO_DATATYPE_FLOAT_16, "FLOAT_16", Type::kFloat16},
                                               {SNPE_UDO_DATATYPE_FLOAT_32, "FLOAT_32", Type::kFloat32},
                                               {SNPE_UDO_DATATYPE_UINT_8, "UINT_8", Type::kUint8},
                                               {SNPE_UDO_DATATYPE_UINT_16, "UINT_16", Type::kUint16},
                                               {SNPE_UDO_DATATYPE_UINT_32, "UINT_32", Type::kUint32},
                                               {SNPE_UDO_DATATYPE_INT_8, "INT_8", Type::kInt8},
                                               {SNPE_UDO_DATATYPE_INT_16, "INT_16", Type::kInt16},
                                               {SNPE_UDO_DATATYPE_INT_32, "INT_32", Type::kInt32},
                                               {SNPE_UDO_DATATYPE_FIXED_4, "FIXED_4", Type::kUint8, 4},
                                               {SNPE_UDO_DATATYPE_FIXED_8, "FIXED_8", Type::kUint8, 8},
                                               {SNPE_UDO_DATATYPE_FIXED_16, "FIXED_16", Type::kUint16, 16},
                                               {SNPE_UDO_DATATYPE_FIXED_32, "FIXED_32", Type::kUint32, 32}}};

const TypeFacts& facts_of(int64_t number) {
  const auto* facts =
      std::ranges::find(kTypes, number, [](const TypeFacts& row) { return int64_t{row.type}; });
  require(facts != kTypes.end(), number, " is no data type of a user-defined operator");
  return *facts;
}

struct Cause {
  std::string_view name;
  std::string_view meaning;
  Status status = Status::kUnsupported;
};

Cause cause_of(uint32_t code) {
  static const std::map<uint32_t, Cause> kCauses = {
      {SNPE_UDO_WRONG_CORE, {"WRONG_CORE", "the library is for another core"}},
      {SNPE_UDO_INVALID_ARGUMENT, {"INVALID_ARGUMENT", "an argument is not valid", Status::kInvalidArgument}},
      {SNPE_UDO_UNSUPPORTED_FEATURE, {"UNSUPPORTED_FEATURE", "it does not support what was asked"}},
      {SNPE_UDO_MEM_ALLOC_ERROR, {"MEM_ALLOC_ERROR", "it ran out of memory", Status::kOutOfMemory}},
      {SNPE_UDO_WRONG_OPERATION,
       {"WRONG_OPERATION", "it has no operator of this type, with these tensors and parameters"}},
      {SNPE_UDO_WRONG_CORE_TYPE, {"WRONG_CORE_TYPE", "the operator does not run on this core"}},
      {SNPE_UDO_WRONG_NUM_OF_PARAMS, {"WRONG_NUM_OF_PARAMS", "the number of parameters is wrong"}},
      {SNPE_UDO_WRONG_NUM_OF_DIMENSIONS, {"WRONG_NUM_OF_DIMENSIONS", "a tensor has the wrong dimensions"}},
      {SNPE_UDO_WRONG_NUM_OF_INPUTS, {"WRONG_NUM_OF_INPUTS", "the number of inputs is wrong"}},
      {SNPE_UDO_WRONG_NUM_OF_OUTPUTS, {"WRONG_NUM_OF_OUTPUTS", "the number of outputs is wrong"}},
      {SNPE_UDO_PROGRAM_CACHE_NOT_FOUND,
       {"PROGRAM_CACHE_NOT_FOUND", "a program is not in the GPU's cache", Status::kDevice}},
      {SNPE_UDO_UNKNOWN_ERROR, {"UNKNOWN_ERROR", "it failed for a reason of its own", Status::kDevice}}};
  const auto known = kCauses.find(code);
  return known != kCauses.end()
             ? known->second
             : Cause{"", "it failed, with a code that the interface lacks", Status::kDevice};
}

}  // namespace

std::string_view core_name(Core core) {
  return core == Core::kCpu ? "CPU" : (core == Core::kGpu ? "GPU" : "DSP");
}

DataType type_named(std::string_view name) {
  const auto* facts = std::ranges::find(kTypes, name, &TypeFacts::name);
  if (facts != kTypes.end()) return facts->type;
  std::vector<std::string> names(kTypes.size());
  std::ranges::transform(kTypes, names.begin(), &TypeFacts::name);
  fail(Status::kInvalidArgument, "there is no data type ", quote(name), "; the types are ",
       join(names, ", "));
}

DataType type_numbered(int64_t number) { return number == kUnstated ? kUnstated : facts_of(number).type; }
std::string_view type_name(DataType type) { return facts_of(type).name; }
Type storage_of(DataType type) { return facts_of(type).storage; }
int fixed_bits(DataType type) { return type == kUnstated ? 0 : facts_of(type).fixed_bits; }

DataType nearest_type(Type type) {
  if (is_float(type)) return SNPE_UDO_DATATYPE_FLOAT_32;
  if (size_of(type) == 8)
    return is_signed_integer(type) ? SNPE_UDO_DATATYPE_INT_32 : SNPE_UDO_DATATYPE_UINT_32;
  return std::ranges::find(kTypes, bool_as_byte(type), &TypeFacts::storage)->type;
}

Layout layout_named(std::string_view name) {
  if (name == "NHWC") return SNPE_UDO_LAYOUT_NHWC;
  if (name == "NCHW") return SNPE_UDO_LAYOUT_NCHW;
  if (name == "NDHWC") return SNPE_UDO_LAYOUT_NDHWC;
  if (name.find("_OPTIMAL") != std::string_view::npos) {
    fail(Status::kUnsupported, "the layout ", quote(name),
         " is the vendor's own, and the interface does not define it; use NHWC, NCHW or NDHWC");
  }
  fail(Status::kInvalidArgument, "there is no layout ", quote(name),
       "; the layouts are NHWC, NCHW and NDHWC");
}

Layout layout_numbered(int64_t number) {
  require(number == SNPE_UDO_LAYOUT_NHWC || number == SNPE_UDO_LAYOUT_NCHW || number == SNPE_UDO_LAYOUT_NDHWC,
          number, " is no layout of a user-defined operator");
  return static_cast<Layout>(number);
}

Shape axis_order(Layout layout, size_t rank) {
  require(layout != SNPE_UDO_LAYOUT_NDHWC || rank == 5, "the layout NDHWC needs 5 dimensions, not ", rank);
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (layout != SNPE_UDO_LAYOUT_NCHW && (rank == 4 || rank == 5))
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape inverse_axis_order(Layout layout, size_t rank) {
  const Shape order = axis_order(layout, rank);
  Shape inverse(rank);
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

void check_result(uint32_t code, std::string_view entry_point) {
  if (code == SNPE_UDO_NO_ERROR) return;
  const Cause cause = cause_of(code);
  fail(cause.status, entry_point, " says that ", cause.meaning, " (",
       cause.name.empty() ? std::to_string(code) : concat("SNPE_UDO_", cause.name), ")");
}

void check_api_version(uint32_t major, uint32_t minor) {
  if (major == API_VERSION_MAJOR && (minor == 5 || minor == 6)) return;
  fail(Status::kUnsupported, "it is built for version ", major, ".", minor,
       " of the UDO API, and Staffa loads 1.5 and 1.6; rebuild it with Staffa's headers");
}

void fail_for_missing(std::string_view symbol) {
  constexpr std::string_view kQnn =
      "a QNN op package, as SNPE 2.x generates. That is another interface, which Staffa does not load: move "
      "the kernel into a project from `staffa udo new`";
  std::string hint;
  if (symbol == "SnpeUdo_initImplLibrary") hint = concat(", so it looks like ", kQnn);
  if (symbol == "SnpeUdo_initRegLibrary") {
    hint = concat(". Name the package's registration library, libUdo<Package>Reg.so. If it has none, it is ",
                  kQnn);
  }
  fail(Status::kUnsupported, "it does not export ", symbol, hint);
}

}  // namespace staffa::udo
