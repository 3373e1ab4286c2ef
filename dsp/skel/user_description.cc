#include "skel/user_description.h"

namespace staffa::dsp {
namespace {

bool is_sound(const UserForm& form) {
  return form.rank <= kMaxUserRank && form.element_bytes >= 1 && form.element_bytes <= 4;
}

}  // namespace

uint32_t product_of(const uint32_t* sizes, uint32_t count, uint32_t factor) {
  constexpr uint32_t kTooLarge = 1U << 31;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t product = uint64_t{factor} * sizes[i];
    factor = product < kTooLarge ? static_cast<uint32_t>(product) : kTooLarge;
  }
  return factor;
}

Status UserDescription::read(uint8_t* bytes, uint32_t count) {
  bytes_ = bytes;
  count_ = count;
  if (count < sizeof(UserHeader)) return Status::kBadCommand;
  header_ = *reinterpret_cast<const UserHeader*>(bytes);
  const uint64_t tensors_at = sizeof(UserHeader) + uint64_t{header_.parameter_count} * sizeof(UserParameter);
  const uint64_t end =
      tensors_at + (uint64_t{header_.input_count} + header_.output_count) * sizeof(UserTensor);
  if (end > count || !holds_text(header_.type)) return Status::kBadCommand;
  if (!parameters_.allocate(header_.parameter_count) || !tensors_.allocate(tensor_count()) ||
      !records_.allocate(tensor_count()) || !dimensions_.allocate(tensor_count() + header_.parameter_count)) {
    return Status::kNoMemory;
  }
  for (uint32_t i = 0; i < header_.parameter_count; ++i) {
    const UserParameter record = reinterpret_cast<const UserParameter*>(bytes + sizeof(UserHeader))[i];
    if (!read_parameter(record, i)) return Status::kBadCommand;
  }
  for (uint32_t i = 0; i < tensor_count(); ++i) {
    records_.get()[i] = reinterpret_cast<const UserTensor*>(bytes + tensors_at)[i];
    if (!is_sound(record(i).form)) return Status::kBadCommand;
    reset(i);
  }
  return Status::kOk;
}

bool UserDescription::read_parameter(const UserParameter& record, uint32_t index) {
  const UserForm& form = record.form;
  if (!holds_text(record.name) || !holds(record.value) || record.value.offset % 4 != 0 || !is_sound(form))
    return false;
  SnpeUdo_Param_t& parameter = parameters()[index];
  uint8_t* value = bytes_ + record.value.offset;
  parameter.paramType = static_cast<SnpeUdo_ParamType_t>(record.kind);
  parameter.paramName = reinterpret_cast<char*>(bytes_ + record.name.offset);
  if (record.kind == SNPE_UDO_PARAMTYPE_STRING) {
    parameter.stringParam = reinterpret_cast<char*>(value);
    return holds_text(record.value);
  }
  if (record.value.bytes != product_of(form.dimensions, form.rank, form.element_bytes)) return false;
  if (record.kind == SNPE_UDO_PARAMTYPE_TENSOR) {
    describe(form, dimensions_.get()[tensor_count() + index], parameter.tensorParam);
    parameter.tensorParam.tensorData = value;
    return true;
  }
  if (record.kind != SNPE_UDO_PARAMTYPE_SCALAR || record.value.bytes != form.element_bytes) return false;
  parameter.scalarParam.dataType = static_cast<SnpeUdo_DataType_t>(form.type);
  __builtin_memcpy(&parameter.scalarParam.dataValue, value, form.element_bytes);
  return true;
}

void UserDescription::reset(uint32_t tensor) {
  describe(record(tensor).form, dimensions_.get()[tensor], tensors()[tensor]);
}

void UserDescription::describe(const UserForm& form, Dimensions& dimensions, SnpeUdo_TensorParam_t& tensor) {
  for (uint32_t d = 0; d < form.rank; ++d) dimensions.largest[d] = dimensions.current[d] = form.dimensions[d];
  tensor.maxDimensions = dimensions.largest;
  tensor.currDimensions = dimensions.current;
  tensor.quantizeParams.quantizeType =
      form.is_quantized != 0 ? SNPE_UDO_QUANTIZATION_TF : SNPE_UDO_QUANTIZATION_NONE;
  tensor.quantizeParams.TFParams = {form.low, form.high};
  tensor.tensorRank = form.rank;
  tensor.dataType = static_cast<SnpeUdo_DataType_t>(form.type);
  tensor.layout = static_cast<SnpeUdo_TensorLayout_t>(form.layout);
}

}  // namespace staffa::dsp
