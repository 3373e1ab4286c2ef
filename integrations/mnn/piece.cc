#include "piece.h"

#include <algorithm>
#include <map>

#include "settings.h"

namespace staffa::mnn {

using Role = Value::Role;

Piece::Piece(std::span<const Operator> operators, bool gives_all) {
  std::map<const Tensor*, int32_t> latest;
  std::vector<int> reads_left;
  const auto add = [&](Tensor* tensor, Role role, int reads) {
    const auto index = static_cast<int32_t>(values_.size());
    values_.push_back({tensor, role, "t" + std::to_string(index), steps_.size()});
    reads_left.push_back(reads);
    return latest[tensor] = index;
  };
  for (const Operator& added : operators) {
    Step step{added.op};
    for (size_t i = 0; i < added.inputs.size(); ++i) {
      Tensor* tensor = added.inputs[i];
      if (!latest.contains(tensor)) add(tensor, added.constant_inputs[i] ? Role::kConstant : Role::kInput, 0);
      --reads_left[step.reads.emplace_back(latest[tensor])];
    }
    for (size_t i = 0; i < added.outputs.size(); ++i)
      step.writes.push_back(add(added.outputs[i], Role::kInternal, added.later_reads[i]));
    steps_.push_back(std::move(step));
  }
  for (const auto& [tensor, index] : latest) {
    const bool is_wanted =
        gives_all || reads_left[index] > 0 || tensor->description().usage != Usage::kNormal;
    if (values_[index].role == Role::kInternal && is_wanted) values_[index].role = Role::kOutput;
  }
}

std::vector<const Value*> Piece::values(Role role) const {
  std::vector<const Value*> found;
  for (const Value& value : values_) {
    if (value.role == role) found.push_back(&value);
  }
  return found;
}

std::string Piece::operator_name(size_t index) const {
  // MNN's names may repeat, or be missing.
  return std::string(text_of(steps_[index].op, OpField::kName)) + "#" + std::to_string(index);
}

std::string Piece::signature() const {
  std::string text;
  const auto add = [&](const auto&... numbers) {
    (text.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
  };
  for (const Step& step : steps_) {
    add(reinterpret_cast<uintptr_t>(step.op));
    for (const int32_t index : step.reads) add(index);
  }
  for (const Value& value : values_) {
    const Tensor& tensor = *value.tensor;
    const auto& quantization = tensor.description().quantization;
    add(value.role, type_of(tensor), tensor.description().format, tensor.rank,
        quantization ? *quantization : Quantization{});
    if (value.role != Role::kConstant) continue;
    // MNN computes some constants from the inputs' shapes, or even from their contents.
    for (const int64_t size : shape_of(tensor)) add(size);
    if (tensor.host != nullptr) {
      add(std::hash<std::string_view>()(
          {static_cast<const char*>(tensor.host), host().stored_bytes(&tensor)}));
    }
  }
  return text;
}

std::string Piece::external_file() const {
  for (const Step& step : steps_) {
    if (const std::string_view path = text_of(step.op, OpField::kExternalPath); !path.empty())
      return std::string(path);
  }
  return "";
}

}  // namespace staffa::mnn
