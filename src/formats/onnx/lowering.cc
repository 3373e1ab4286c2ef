#include "formats/onnx/lowering.h"

namespace staffa::onnx {

const std::string& layer_name(const SourceNode& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

ValueId NodeLowering::input(size_t index) const {
  require(has_input(index), "input ", index, " is missing");
  return inputs_[index];
}

const Tensor* NodeLowering::constant(size_t index) const {
  const std::optional<Tensor>& tensor = graph_.values[input(index)].constant;
  return tensor ? &*tensor : nullptr;
}

ValueId NodeLowering::emit(const std::string& op, std::vector<ValueId> inputs, Attributes attributes) {
  require(!inputs.empty() && inputs[0] != kNoValue, "input 0 is missing");
  const ValueId output = graph_.add_value({.type = graph_.values[inputs[0]].type});
  graph_.nodes.push_back({.name = layer_name(node_),
                          .op = op,
                          .inputs = std::move(inputs),
                          .outputs = {output},
                          .attributes = std::move(attributes),
                          .source_op = node_.op_type});
  return output;
}

void NodeLowering::require_type(bool supported) const {
  if (!supported && !unknown_types_.contains(input(0))) {
    refuse("it is not supported on ", graph_.values[input(0)].type);
  }
}

void NodeLowering::require_float() const { require_type(graph_.values[input(0)].type == Type::kFloat32); }

void NodeLowering::require_arithmetic() const {
  const Type type = graph_.values[input(0)].type;
  require_type(type != Type::kFloat16 && type != Type::kBool);
}

}  // namespace staffa::onnx
