#include "graph/graph.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace staffa {

Shape Port::sizes() const {
  Shape shape;
  if (dimensions) {
    for (const Dimension& dimension : *dimensions) shape.push_back(dimension.size);
  }
  return shape;
}

bool Port::is_fixed() const {
  return dimensions && std::ranges::none_of(*dimensions, [](const Dimension& d) { return d.size < 0; });
}

bool Port::accepts(std::span<const int64_t> shape) const {
  return !dimensions || std::ranges::equal(*dimensions, shape, [](const Dimension& due, int64_t size) {
    return due.size < 0 || due.size == size;
  });
}

void Port::fix(const Shape& shape) {
  dimensions.emplace();
  for (const int64_t size : shape) dimensions->push_back({.size = size});
}

std::string Port::describe_shape() const {
  if (!dimensions) return "any shape";
  std::vector<std::string> sizes;
  for (const Dimension& d : *dimensions) {
    sizes.push_back(d.size >= 0 ? std::to_string(d.size) : (d.name.empty() ? "?" : quote(d.name)));
  }
  return concat(sizes);
}

size_t Graph::output_of_state(size_t state) const {
  return outputs.size() - std::ranges::count_if(std::span(states).subspan(state), &State::has_output);
}

ValueId Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return checked_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_constant(std::string name, Tensor tensor, std::optional<Encoding> encoding) {
  Value value{.name = std::move(name), .type = tensor.type(), .shape = tensor.shape()};
  value.encoding = std::move(encoding);
  value.constant = std::move(tensor);
  return add_value(std::move(value));
}

const Value& Graph::input(const Node& node, size_t index) const {
  require(node.has_input(index), "input ", index, " is missing");
  return values[node.inputs[index]];
}

const Tensor* Graph::constant_input(const Node& node, size_t index) const {
  if (!node.has_input(index)) return nullptr;
  const std::optional<Tensor>& constant = values[node.inputs[index]].constant;
  return constant ? &*constant : nullptr;
}

std::optional<Tensor> Graph::real_constant(const Node& node, size_t index) const {
  const Tensor* constant = constant_input(node, index);
  if (constant == nullptr || input(node, index).real_type() != Type::kFloat32) return std::nullopt;
  const std::optional<Encoding>& encoding = input(node, index).encoding;
  return encoding ? dequantize(*constant, *encoding) : *constant;
}

std::string describe(const Node& node) {
  const std::string op = quote(node.shown_op());
  return concat("node ", quote(node.name), " (", op.substr(1, op.size() - 2), ")");
}

}  // namespace staffa
