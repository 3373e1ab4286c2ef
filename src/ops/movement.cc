#include "ops/movement.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "base/strided.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_identity(const Graph& graph, const Node& node) {
  return {{graph.input(node, 0).real_type(), graph.input(node, 0).shape}};
}

std::vector<TensorInfo> infer_reshape(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  const Tensor* target = graph.constant_input(node, 1);
  if (target == nullptr) fail(Status::kUnsupported, "its shape must be a constant");
  require(target->type() == Type::kInt64, "its shape must be int64, but is ", target->type());
  const Shape wanted = target->converted<int64_t>();

  Shape shape = wanted;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] != 0 || node.attributes.flag("allowzero")) continue;
    require(d < input.shape.size(), "the 0 in ", wanted, " copies a size that ", input.shape, " lacks");
    shape[d] = input.shape[d];
  }
  const int64_t count = element_count(input.shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = count / std::max<int64_t>(element_count(shape), 1);
  }
  require(element_count(shape) == count, "it cannot reshape ", input.shape, " to ", wanted);
  return {{input.real_type(), shape}};
}

std::vector<TensorInfo> infer_flatten(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  const std::span<const int64_t> shape = input.shape;
  const auto axis = node.attributes.get<int64_t>("axis", 1);
  const size_t cut = axis == std::ssize(shape) ? shape.size() : normalize_axis(axis, shape.size());
  return {{input.real_type(), {element_count(shape.first(cut)), element_count(shape.subspan(cut))}}};
}

Kernel prepare_alias(const Graph& graph, const Node& node) {
  return [bytes = graph.output(node).bytes()](const Operands& operands) {
    // The memory plan puts both at one address where it can.
    if (operands.out<std::byte>() != operands.in<std::byte>(0)) {
      std::memcpy(operands.out<std::byte>(), operands.in<std::byte>(0), bytes);
    }
  };
}

std::vector<TensorInfo> infer_transpose(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  return {{input.real_type(), permuted(input.shape, transpose_order(graph, node))}};
}

Shape transpose_strides(const Graph& graph, const Node& node) {
  return permuted(dense_strides(graph.input(node, 0).shape), transpose_order(graph, node));
}

Kernel prepare_strided_copy(const Graph& graph, const Node& node) {
  const Value& output = graph.output(node);
  const int64_t size = size_of(output.type);
  const StridedCopy copy(output.shape, scaled(operator_of(node).source_strides(graph, node), size),
                         scaled(dense_strides(output.shape), size), size);
  return [=](const Operands& operands) { copy(operands.in<std::byte>(0), operands.out<std::byte>()); };
}

size_t concat_axis(const Graph& graph, const Node& node) {
  return normalize_axis(node.attributes.get<int64_t>("axis"), graph.input(node, 0).shape.size());
}

std::vector<TensorInfo> infer_concat(const Graph& graph, const Node& node) {
  const Value& first = graph.input(node, 0);
  const size_t axis = concat_axis(graph, node);
  Shape shape = first.shape;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Value& part = graph.input(node, i);
    require_same_type(first, part);
    Shape others = part.shape;
    if (axis < others.size()) others[axis] = first.shape[axis];
    require(others == first.shape, "it cannot join ", first.shape, " and ", part.shape, " along axis ", axis);
    shape[axis] = checked_add(shape[axis], part.shape[axis]);
  }
  return {{first.real_type(), shape}};
}

Kernel prepare_concat(const Graph& graph, const Node& node) {
  return [concat = ConcatRows::of(graph, node)](const Operands& operands) {
    auto* output = operands.out<std::byte>();
    for (int64_t row = 0; row < concat.rows; ++row) {
      for (size_t i = 0; i < concat.row_bytes.size(); ++i) {
        output =
            std::copy_n(operands.in<std::byte>(i) + row * concat.row_bytes[i], concat.row_bytes[i], output);
      }
    }
  };
}

}  // namespace

Ints transpose_order(const Graph& graph, const Node& node) {
  const Shape& shape = graph.input(node, 0).shape;
  Ints reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Ints order = node.attributes.get<Ints>("perm", reversed);
  require(std::ranges::is_permutation(order, reversed), "'perm' is ", order, ", but its input has shape ",
          shape);
  return order;
}

Shape permuted(const Shape& shape, const Ints& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

ConcatRows ConcatRows::of(const Graph& graph, const Node& node) {
  const size_t axis = concat_axis(graph, node);
  ConcatRows concat{.rows = element_count(std::span(graph.output(node).shape).first(axis))};
  for (const ValueId id : node.inputs) {
    const Value& part = graph.values[id];
    concat.row_bytes.push_back(element_count(std::span(part.shape).subspan(axis)) * size_of(part.type));
  }
  return concat;
}

std::vector<Operator> movement_operators() {
  const auto alias = [](std::string_view name, auto infer) -> Operator {
    return {.name = name, .infer = infer, .prepare = prepare_alias, .only_selects = true, .is_alias = true};
  };
  return {alias("Identity", infer_identity),
          alias("Reshape", infer_reshape),
          alias("Flatten", infer_flatten),
          {.name = "Transpose",
           .infer = infer_transpose,
           .prepare = prepare_strided_copy,
           .source_strides = transpose_strides,
           .only_selects = true},
          {.name = "Concat",
           .infer = infer_concat,
           .prepare = prepare_concat,
           .data_inputs = Operator::kEveryInput,
           .layout = LayoutRule::kAlongAxis,
           .only_selects = true}};
}

}  // namespace staffa
