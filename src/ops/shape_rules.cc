// What the operators' shape rules share.
#include "ops/operator.h"

namespace staffa {

AxisSplit AxisSplit::around(const Shape& shape, size_t axis) {
  return {element_count(std::span(shape).first(axis)), shape[axis],
          element_count(std::span(shape).subspan(axis + 1))};
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto signed_rank = static_cast<int64_t>(rank);
  require(axis >= -signed_rank && axis < signed_rank, "axis ", axis, " does not exist in ", rank,
          " dimensions");
  return axis < 0 ? axis + signed_rank : axis;
}

int64_t checked_index(int64_t index, int64_t length, size_t axis) {
  if (index < -length || index >= length) {
    fail(Status::kInvalidArgument, "the index ", index, " is out of range: axis ", axis, " has size ",
         length);
  }
  return index < 0 ? index + length : index;
}

size_t axis_of(const Graph& graph, const Node& node) {
  return normalize_axis(node.parameters.as<AxisParameters>().axis, graph.input(node, 0).shape.size());
}

std::vector<bool> mark_axes(const Ints& axes, size_t rank) {
  std::vector<bool> marked(rank);
  for (const int64_t axis : axes) {
    require(!marked[normalize_axis(axis, rank)], "the axes ", axes, " name one twice");
    marked[normalize_axis(axis, rank)] = true;
  }
  return marked;
}

Ints sizes_in(const Value& value) {
  if (!value.constant || !is_integer(value.real_type())) {
    fail(Status::kInvalidModel, quote(value.name), " must hold integers, but is ", value.real_type());
  }
  return value.constant->converted<int64_t>();
}

void require_type(const Value& value, Type type) {
  if (value.real_type() != type) {
    fail(Status::kInvalidModel, quote(value.name), " must be ", type, ", but is ", value.real_type());
  }
}

void require_shape(const Value& value, const Shape& shape) {
  if (value.shape != shape) {
    fail(Status::kInvalidModel, quote(value.name), " needs shape ", shape, ", but has ", value.shape);
  }
}

void require_rank(const Value& value, size_t rank) {
  if (value.shape.size() != rank) {
    fail(Status::kInvalidModel, quote(value.name), " needs ", rank, " dimensions, but has shape ",
         value.shape);
  }
}

void require_float(const Value& value) {
  if (value.real_type() != Type::kFloat32) {
    fail(Status::kUnsupported, "it needs float32, but ", quote(value.name), " is ", value.type);
  }
}

void require_same_type(const Value& a, const Value& b) {
  if (a.real_type() != b.real_type()) {
    fail(Status::kInvalidModel, "its inputs must have one type, but ", quote(a.name), " is ", a.real_type(),
         " and ", quote(b.name), " is ", b.real_type());
  }
}

}  // namespace staffa
