#include "formats/onnx/tensor_reader.h"

#include <bit>
#include <cstring>

namespace staffa::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX and .stf bytes are used as they lie");

enum TensorField : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

struct Fields {
  std::string name;
  Shape shape;
  int64_t type = 0;
  bool external = false;
  std::map<std::string, std::string> external_entries;
  std::optional<SharedBytes> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;  // Of any width, and the bits of float16.
};

Fields read_fields(Message& message) {
  Fields fields;
  while (message.next()) {
    switch (message.field()) {
      case kDims:
        message.append_to(fields.shape);
        break;
      case kDataType:
        fields.type = message.integer();
        break;
      case kFloatData:
        message.append_to(fields.floats);
        break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data:
        message.append_to(fields.integers);
        break;
      case kName:
        fields.name = message.text();
        break;
      case kRawData:
        fields.raw = message.bytes();
        break;
      case kDoubleData:
        message.append_to(fields.doubles);
        break;
      case kExternalData:
        fields.external_entries.insert(message.entry());
        break;
      case kDataLocation:
        fields.external = message.integer() != 0;
        break;
      default:
        message.skip();
    }
  }
  return fields;
}

Tensor make_tensor(Type type, Fields& fields, ExternalData& external) {
  if (fields.external) fields.raw = external.read(fields.external_entries, byte_count(type, fields.shape));
  if (fields.raw) return {type, fields.shape, *fields.raw};
  if (type == Type::kFloat32) return Tensor::from(type, fields.shape, std::move(fields.floats));
  if (type == Type::kFloat64) return Tensor::from(type, fields.shape, std::move(fields.doubles));
  const size_t size = size_of(type);
  std::vector<std::byte> bytes(fields.integers.size() * size);
  for (size_t i = 0; i < fields.integers.size(); ++i) {
    std::memcpy(&bytes[i * size], &fields.integers[i], size);
  }
  return Tensor::from(type, fields.shape, std::move(bytes));
}

}  // namespace

OrRefusal<Type> element_type(int64_t number) {
  if (const std::optional<Type> type = type_from_number(number)) return {type, ""};
  static const std::map<int64_t, std::string> kNames = {
      {0, "an undefined type"}, {8, "strings"},       {14, "complex64"},    {15, "complex128"},
      {16, "bfloat16"},         {17, "8-bit floats"}, {18, "8-bit floats"}, {19, "8-bit floats"},
      {20, "8-bit floats"},     {21, "uint4"},        {22, "int4"}};
  const auto name = kNames.find(number);
  return {std::nullopt,
          concat("it holds ", name != kNames.end() ? name->second : concat("ONNX type ", number),
                 ", which Staffa does not read")};
}

NamedTensor read_tensor(Message message, ExternalData& external) {
  Fields fields = read_fields(message);
  const OrRefusal<Type> type = element_type(fields.type);
  if (!type.item) return {fields.name, {std::nullopt, type.refusal}};

  return {fields.name,
          {with_context([&] { return "tensor " + quote(fields.name); },
                        [&] { return make_tensor(*type.item, fields, external); }),
           ""}};
}

}  // namespace staffa::onnx
