// Writes a piece as an MNN model.
#include <algorithm>

#include "piece.h"
#include "settings.h"

namespace staffa::mnn {
namespace {

using Stored = flatbuffers::Offset<void>;

// The slots and numbers of MNN's schema that are written here.
enum class NetField : uint8_t { kDescriptions = 1, kOps = 3, kOutputNames = 4, kTensorNames = 7 };
enum class DescriptionField : uint8_t { kIndex = 1, kQuantization = 4 };
enum class QuantizationField : uint8_t { kScale, kZero, kLowest, kHighest };
enum class InputField : uint8_t { kSizes, kType, kFormat };
enum class BlobField : uint8_t { kSizes, kFormat, kType, kUint8s, kInt8s, kInt32s, kFloats = 7 };
enum class ConversionField : uint8_t { kFrom, kTo };

struct OpKind {
  int32_t type;
  uint8_t settings;
};
constexpr OpKind kInputOp{34, 21};
constexpr OpKind kConstantOp{11, 7};
constexpr OpKind kConversionOp{129, 66};

struct StoredType {
  int32_t number;
  BlobField field;
};

StoredType stored_type(const Tensor& tensor) {
  switch (type_of(tensor)) {
    case STAFFA_FLOAT32:
      return {1, BlobField::kFloats};
    case STAFFA_INT32:
      return {3, BlobField::kInt32s};
    case STAFFA_UINT8:
      return {4, BlobField::kUint8s};
    case STAFFA_INT8:
      return {6, BlobField::kInt8s};
    default:
      throw Exception(STAFFA_UNSUPPORTED, "a tensor is not of float32, int32, int8 or uint8");
  }
}

int8_t stored_format(Format format) { return static_cast<int8_t>(format); }

class NetWriter {
 public:
  explicit NetWriter(const std::vector<Value>& values) {
    for (const Value& value : values) names_.push_back(value.name);
  }

  void add_input(int32_t index, const Tensor& tensor, bool has_open_sizes) {
    const Stored sizes = sizes_of(tensor, has_open_sizes);
    add_op(kInputOp, names_[index], {}, {index},
           table(Field{InputField::kSizes, sizes}, Field{InputField::kType, stored_type(tensor).number},
                 Field{InputField::kFormat, stored_format(tensor.description().format)}));
  }

  void add_constant(int32_t index, const Tensor& tensor) {
    if (tensor.description().format != Format::kPacked) return add_plain_constant(index, tensor);
    const OwnTensor plain = plain_tensor_like(tensor);
    host().convert(&tensor, plain.get());
    const auto unpacked = static_cast<int32_t>(names_.size());
    names_.push_back(names_[index] + " unpacked");
    add_plain_constant(unpacked, *plain);
    add_op(kConversionOp, names_[index], {unpacked}, {index},
           table(Field{ConversionField::kFrom, stored_format(Format::kChannelsFirst)},
                 Field{ConversionField::kTo, stored_format(Format::kPacked)}));
  }

  void add_copy(const Op* op, const std::string& name, const std::vector<int32_t>& reads,
                const std::vector<int32_t>& writes) {
    const OpKind kind{number_of<int32_t>(op, OpField::kType), number_of<uint8_t>(op, OpField::kSettingsKind)};
    add_op(kind, name, reads, writes, copy_settings(builder_, op),
           number_of<int8_t>(op, OpField::kDefaultFormat, stored_format(Format::kChannelsLast)));
  }

  void add_scale(int32_t index, const Quantization& stated) {
    using enum QuantizationField;
    const Stored quantization = table(Field{kScale, stated.scale}, Field{kZero, stated.zero},
                                      Field{kLowest, stated.lowest}, Field{kHighest, stated.highest});
    descriptions_.push_back(
        table(Field{DescriptionField::kIndex, index}, Field{DescriptionField::kQuantization, quantization}));
  }

  flatbuffers::DetachedBuffer finish(const std::vector<std::string>& outputs) {
    using enum NetField;
    builder_.Finish(table(Field{kDescriptions, list(descriptions_)}, Field{kOps, list(ops_)},
                          Field{kOutputNames, builder_.CreateVectorOfStrings(outputs).Union()},
                          Field{kTensorNames, builder_.CreateVectorOfStrings(names_).Union()}));
    return builder_.Release();
  }

 private:
  template <typename Slot, typename T>
  struct Field {
    Field(Slot slot, T given) : place(place_of(slot)), value(given) {}

    flatbuffers::voffset_t place;
    T value;
  };

  void put(flatbuffers::voffset_t place, Stored value) { builder_.AddOffset(place, value); }
  void put(flatbuffers::voffset_t place, auto number) { builder_.AddElement(place, number); }

  Stored table(const auto&... fields) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    (put(fields.place, fields.value), ...);
    return builder_.EndTable(start);
  }

  Stored list(const auto& items) { return builder_.CreateVector(items).Union(); }

  Stored sizes_of(const Tensor& tensor, bool are_open) {
    const std::vector<int64_t> shape = shape_of(tensor);
    return list(are_open ? std::vector<int32_t>(shape.size(), -1)
                         : std::vector<int32_t>(shape.begin(), shape.end()));
  }

  void add_plain_constant(int32_t index, const Tensor& tensor) {
    const StoredType type = stored_type(tensor);
    const size_t bytes = plain_bytes(tensor);
    if (tensor.host == nullptr && bytes > 0) throw Exception(STAFFA_UNSUPPORTED, "a constant has no data");
    const Stored data =
        tensor.type.bits == 8
            ? builder_.CreateVector(static_cast<const uint8_t*>(tensor.host), bytes).Union()
            : builder_.CreateVector(static_cast<const uint32_t*>(tensor.host), bytes / 4).Union();
    add_op(kConstantOp, names_[index], {}, {index},
           table(Field{BlobField::kSizes, sizes_of(tensor, false)}, Field{BlobField::kType, type.number},
                 Field{BlobField::kFormat, stored_format(tensor.description().format)},
                 Field{type.field, data}));
  }

  void add_op(OpKind kind, const std::string& name, const std::vector<int32_t>& reads,
              const std::vector<int32_t>& writes, Stored settings, int8_t default_format = 0) {
    using enum OpField;
    ops_.push_back(table(Field{kInputs, list(reads)}, Field{kOutputs, list(writes)}, Field{kType, kind.type},
                         Field{kName, builder_.CreateString(name).Union()}, Field{kSettings, settings},
                         Field{kSettingsKind, kind.settings}, Field{kDefaultFormat, default_format}));
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<std::string> names_;
  std::vector<Stored> ops_;
  std::vector<Stored> descriptions_;
};

}  // namespace

flatbuffers::DetachedBuffer Piece::net(Reader reader) const {
  const bool is_for_staffa = reader == Reader::kStaffa;
  NetWriter writer(values_);
  std::vector<std::string> outputs;
  for (int32_t index = 0; index < std::ssize(values_); ++index) {
    const Value& value = values_[index];
    if (value.role == Value::Role::kInput) writer.add_input(index, *value.tensor, is_for_staffa);
    if (value.role == Value::Role::kConstant) writer.add_constant(index, *value.tensor);
    if (value.role == Value::Role::kOutput) outputs.push_back(value.name);
    const auto& quantization = value.tensor->description().quantization;
    if (quantization && is_for_staffa) writer.add_scale(index, *quantization);
  }
  for (size_t i = 0; i < steps_.size(); ++i)
    writer.add_copy(steps_[i].op, operator_name(i), steps_[i].reads, steps_[i].writes);
  return writer.finish(outputs);
}

}  // namespace staffa::mnn
