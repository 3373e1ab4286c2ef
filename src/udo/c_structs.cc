#include "udo/c_structs.h"

#include <algorithm>
#include <cstring>

namespace staffa::udo {

CStructs::CStructs(const Call& call) {
  for (const Argument& argument : call.parameters) parameters_.push_back(parameter_for(argument, call.core));
  for (const Form& form : call.inputs) inputs_.push_back(tensor_for(form, call.core));
  for (const Form& form : call.outputs) outputs_.push_back(tensor_for(form, call.core));
  const auto count = [](const auto& list) { return static_cast<uint32_t>(list.size()); };
  definition_ = {bit_of(call.core),  texts_.emplace_back(call.type).data(),
                 count(parameters_), parameters_.data(),
                 count(inputs_),     inputs_.data(),
                 count(outputs_),    outputs_.data()};
}

SnpeUdo_TensorParam_t CStructs::tensor_for(const Form& form, Core core) {
  const std::vector<uint32_t> sizes = form.dimensions(core);
  SnpeUdo_TensorParam_t tensor{
      .tensorRank = static_cast<uint32_t>(sizes.size()), .dataType = form.type, .layout = form.layout};
  for (uint32_t** list : {&tensor.maxDimensions, &tensor.currDimensions}) {
    *list = dimensions_.emplace_back().data();
    std::ranges::copy(sizes, *list);
  }
  if (form.range) {
    tensor.quantizeParams.quantizeType = SNPE_UDO_QUANTIZATION_TF;
    tensor.quantizeParams.TFParams = *form.range;
  }
  return tensor;
}

SnpeUdo_Param_t CStructs::parameter_for(const Argument& argument, Core core) {
  SnpeUdo_Param_t parameter;
  // Generated code frees every parameter as a tensor, unless one of that one's pointers is null.
  std::memset(&parameter, 0, sizeof(parameter));
  parameter.paramType = argument.kind;
  parameter.paramName = texts_.emplace_back(argument.name).data();
  const auto bytes = argument.form.constant ? argument.form.constant->bytes() : std::span<const std::byte>();
  if (argument.kind == SNPE_UDO_PARAMTYPE_STRING) {
    parameter.stringParam = texts_.emplace_back(argument.text).data();
  } else if (argument.kind == SNPE_UDO_PARAMTYPE_SCALAR) {
    parameter.scalarParam.dataType = argument.form.type;
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(&parameter.scalarParam.dataValue));
  } else {
    parameter.tensorParam = tensor_for(argument.form, core);
    std::byte* copy = elements_.emplace_back(std::ssize(bytes) + 1).data();
    std::ranges::copy(bytes, copy);
    parameter.tensorParam.tensorData = copy;
  }
  return parameter;
}

}  // namespace staffa::udo
