// The rule for each ONNX operator.
#include "formats/onnx/lowering.h"

namespace staffa::onnx {
namespace {

ValueId scalar(NodeLowering& node, float value) {
  return node.emit_constant(Tensor::from(Type::kFloat32, {}, Floats{value}));
}

// The attributes that a windowed operator passes on as they are.
Attributes window_attributes(const NodeLowering& node) {
  for (const std::string_view name : {"kernel_shape", "strides", "dilations"}) {
    const size_t rank = node.attributes().get<Ints>(name, {}).size();
    if (rank > 2) node.refuse("windows of ", rank, " dimensions are not supported");
  }
  return node.attributes();
}

ValueId lower_conv(NodeLowering& node) {
  node.require_float();
  if (const Tensor* weights = node.constant(1)) {
    require(weights->shape().size() >= 3, "its weights have shape ", weights->shape());
    if (weights->shape().size() > 4) {
      node.refuse("windows of ", weights->shape().size() - 2, " dimensions are not supported");
    }
  }
  return node.emit("Conv", node.inputs(), window_attributes(node));
}

ValueId lower_pool(NodeLowering& node, const std::string& op) {
  require(node.attributes().has("kernel_shape"), "the attribute 'kernel_shape' is missing");
  return node.emit(op, node.inputs(), window_attributes(node));
}

ValueId lower_max_pool(NodeLowering& node) {
  node.require_arithmetic();
  return lower_pool(node, "MaxPool");
}

ValueId lower_average_pool(NodeLowering& node) {
  node.require_float();
  return lower_pool(node, "AveragePool");
}

ValueId lower_global_max_pool(NodeLowering& node) {
  node.require_arithmetic();
  return node.emit("MaxPool", node.inputs());
}

ValueId lower_global_average_pool(NodeLowering& node) {
  node.require_float();
  return node.emit("AveragePool", node.inputs());
}

ValueId lower_gemm(NodeLowering& node) {
  node.require_float();
  const Attributes& attributes = node.attributes();
  const auto transposed = [&](ValueId matrix, bool wanted) {
    return wanted ? node.emit("Transpose", {matrix}, {{"perm", Ints{1, 0}}}) : matrix;
  };
  const auto times = [&](ValueId value, std::string_view name) {
    const auto factor = attributes.get<float>(name, 1);
    return factor == 1 ? value : node.emit("Mul", {value, scalar(node, factor)});
  };
  const ValueId a = transposed(node.input(0), attributes.flag("transA"));
  const Tensor* weights = node.constant(1);
  const bool is_layer = weights != nullptr && weights->shape().size() == 2 && weights->count() > 0;
  const ValueId b = transposed(node.input(1), attributes.flag("transB") != is_layer);
  const ValueId product =
      is_layer ? node.emit("Conv", {a, b}, {{"channels_last", int64_t{1}}, {"rank", int64_t{2}}})
               : node.emit("MatMul", {a, b});
  const ValueId scaled = times(product, "alpha");
  return node.has_input(2) ? node.emit("Add", {scaled, times(node.input(2), "beta")}) : scaled;
}

ValueId lower_matmul(NodeLowering& node) {
  node.require_float();
  return node.emit("MatMul", {node.input(0), node.input(1)});
}

ValueId lower_batch_norm(NodeLowering& node) {
  node.require_float();
  if (node.attributes().flag("training_mode")) node.refuse("training mode is not supported");
  if (node.attributes().get<int64_t>("spatial", 1) == 0) node.refuse("'spatial' = 0 is not supported");
  return node.emit("BatchNorm", node.inputs(), node.attributes());
}

ValueId lower_relu(NodeLowering& node) {
  node.require_float();
  return node.emit("Clip", node.inputs(), {{"min", 0.0F}});
}

ValueId lower_clip(NodeLowering& node) {
  node.require_arithmetic();
  return node.emit("Clip", node.inputs(), node.attributes());
}

ValueId lower_add(NodeLowering& node) {
  node.require_arithmetic();
  return node.emit("Add", {node.input(0), node.input(1)});
}

ValueId lower_softmax(NodeLowering& node) {
  node.require_float();
  const bool flattens = node.opset() < 13;
  return node.emit(
      "Softmax", node.inputs(),
      {{"axis", node.attributes().get<int64_t>("axis", flattens ? 1 : -1)}, {"flatten", int64_t{flattens}}});
}

ValueId lower_concat(NodeLowering& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) node.input(i);
  return node.emit("Concat", node.inputs(), node.attributes());
}

ValueId lower_reshape(NodeLowering& node) {
  return node.emit("Reshape", {node.input(0), node.input(1)}, node.attributes());
}
ValueId lower_flatten(NodeLowering& node) { return node.emit("Flatten", node.inputs(), node.attributes()); }
ValueId lower_transpose(NodeLowering& node) {
  return node.emit("Transpose", node.inputs(), node.attributes());
}
ValueId lower_identity(NodeLowering& node) { return node.emit("Identity", {node.input(0)}); }

ValueId lower_dropout(NodeLowering& node) {
  if (node.has_input(2)) {
    const Tensor* training = node.constant(2);
    if (training == nullptr || training->count() != 1 || training->bytes()[0] != std::byte{0}) {
      node.refuse("training mode is not supported");
    }
  }
  return lower_identity(node);
}

ValueId lower_constant(NodeLowering& node) {
  const Attributes& attributes = node.attributes();
  const auto list = [&]<typename T>(Type type, const std::vector<T>& values) {
    return node.emit_constant(Tensor::from(type, {std::ssize(values)}, values));
  };
  if (attributes.has("value_float")) return scalar(node, attributes.get<float>("value_float"));
  if (attributes.has("value_int")) {
    return node.emit_constant(Tensor::from(Type::kInt64, {}, Ints{attributes.get<int64_t>("value_int")}));
  }
  if (attributes.has("value_floats")) return list(Type::kFloat32, attributes.get<Floats>("value_floats"));
  if (attributes.has("value_ints")) return list(Type::kInt64, attributes.get<Ints>("value_ints"));
  return node.emit_constant(attributes.get<Tensor>("value"));
}

}  // namespace

const Rule* find_rule(std::string_view op_type) {
  static const std::map<std::string_view, Rule> kRules = {
      {"Add", {lower_add, 2, {}}},
      {"AveragePool",
       {lower_average_pool,
        1,
        {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"}}},
      {"BatchNormalization", {lower_batch_norm, 5, {"epsilon", "momentum", "spatial", "training_mode"}}},
      {"Clip", {lower_clip, 3, {"max", "min"}}},
      {"Concat", {lower_concat, SIZE_MAX, {"axis"}}},
      {"Constant", {lower_constant, 0, {"value", "value_float", "value_floats", "value_int", "value_ints"}}},
      {"Conv", {lower_conv, 3, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}}},
      {"Dropout", {lower_dropout, 3, {"ratio", "seed"}}},
      {"Flatten", {lower_flatten, 1, {"axis"}}},
      {"Gemm", {lower_gemm, 3, {"alpha", "beta", "transA", "transB"}}},
      {"GlobalAveragePool", {lower_global_average_pool, 1, {}}},
      {"GlobalMaxPool", {lower_global_max_pool, 1, {}}},
      {"Identity", {lower_identity, 1, {}}},
      {"MatMul", {lower_matmul, 2, {}}},
      {"MaxPool",
       {lower_max_pool,
        1,
        {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"}}},
      {"Relu", {lower_relu, 1, {}}},
      {"Reshape", {lower_reshape, 2, {"allowzero"}}},
      {"Softmax", {lower_softmax, 1, {"axis"}}},
      {"Transpose", {lower_transpose, 1, {"perm"}}},
  };
  const auto rule = kRules.find(op_type);
  return rule != kRules.end() ? &rule->second : nullptr;
}

}  // namespace staffa::onnx
