// Operators that change or read only a shape, as in ONNX: Identity, Reshape(x, shape), Flatten,
// Squeeze(x, axes?), Unsqueeze(x, axes) and Shape.
#include <algorithm>

#include "ops/emitter.h"
#include "ops/families.h"
#include "ops/movement.h"

namespace staffa {
namespace {

Shape same_shape(const Graph& graph, const Node& node) { return graph.input(node, 0).shape; }

Shape reshaped(const Graph& graph, const Node& node) {
  const Shape& input = graph.input(node, 0).shape;
  const Shape wanted = sizes_in(graph.input(node, 1));
  Shape shape = wanted;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] != 0 || node.parameters.as<ReshapeParameters>().allows_zero) continue;
    require(d < input.size(), "the 0 in ", wanted, " copies a size that ", input, " lacks");
    shape[d] = input[d];
  }
  const int64_t count = element_count(input);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = count / std::max<int64_t>(element_count(shape), 1);
  }
  require(element_count(shape) == count, "it cannot reshape ", input, " to ", wanted);
  return shape;
}

Shape flattened(const Graph& graph, const Node& node) {
  const std::span<const int64_t> shape = graph.input(node, 0).shape;
  const auto axis = node.parameters.as<FlattenParameters>().axis;
  const size_t cut = axis == std::ssize(shape) ? shape.size() : normalize_axis(axis, shape.size());
  return {element_count(shape.first(cut)), element_count(shape.subspan(cut))};
}

Shape squeezed(const Graph& graph, const Node& node) {
  const Shape& input = graph.input(node, 0).shape;
  const Ints axes = node.has_input(1) ? sizes_in(graph.input(node, 1)) : Ints();
  const std::vector<bool> listed = mark_axes(axes, input.size());
  Shape shape;
  for (size_t d = 0; d < input.size(); ++d) {
    require(!listed[d] || input[d] == 1, "it cannot drop axis ", d, " of ", input);
    if (axes.empty() ? input[d] != 1 : !listed[d]) shape.push_back(input[d]);
  }
  return shape;
}

Shape unsqueezed(const Graph& graph, const Node& node) {
  const Shape& input = graph.input(node, 0).shape;
  const Ints axes = sizes_in(graph.input(node, 1));
  Shape shape;
  auto next = input.begin();
  for (const bool is_new : mark_axes(axes, input.size() + axes.size())) shape.push_back(is_new ? 1 : *next++);
  return shape;
}

template <Shape (*kRule)(const Graph&, const Node&)>
Operator alias(Op op, uint32_t size_inputs = 0) {
  return {.op = op,
          .infer = [](const Graph& graph, const Node& node) -> std::vector<TensorInfo> {
            return {{graph.input(node, 0).real_type(), kRule(graph, node)}};
          },
          .prepare = prepare_alias,
          .size_inputs = size_inputs,
          .only_selects = true,
          .is_alias = true};
}

Values expand_shape(Emitter& e) {
  const auto [start, end] = e.parameters<ShapeParameters>();
  return {e.slice(e.ints(e.shape(e.input(0))), 0, start, end)};
}

}  // namespace

std::vector<Operator> shape_operators() {
  return {alias<same_shape>(Op::kIdentity),
          alias<reshaped>(Op::kReshape, inputs_at(1)),
          alias<flattened>(Op::kFlatten),
          alias<squeezed>(Op::kSqueeze, inputs_at(1)),
          alias<unsqueezed>(Op::kUnsqueeze, inputs_at(1)),
          {.op = Op::kShape, .expand = expand_shape, .data_inputs = 0}};
}

}  // namespace staffa
