// Reshape, Transpose, Reshape becomes one Rearrange when the first only splits an image's axes and the last
// only merges them. That copy works in any layout, where a transpose in six dimensions would pin the
// source's.
#include "ops/movement.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// For each of `factors`, the axis of `shape` that it is part of; nothing if one spans two.
std::optional<Ints> axes_of_factors(const Shape& shape, const Shape& factors) {
  Ints axes;
  size_t axis = 0;
  int64_t left = shape[0];
  for (const int64_t factor : factors) {
    while (left == 1 && factor > 1) left = shape[++axis];
    if (left % factor != 0) return std::nullopt;
    left /= factor;
    axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

// Empty for any other change of shape.
std::string name_of_shuffle(const Shape& input, const Shape& output) {
  if (input.size() != 4 || output.size() != 4 || input[0] != output[0] || element_count(input) == 0) {
    return "";
  }
  if (input == output) return "ChannelShuffle";
  if (output[2] > input[2] && output[3] > input[3]) return "DepthToSpace";
  return output[2] < input[2] && output[3] < input[3] ? "SpaceToDepth" : "";
}

std::optional<Rearrangement> as_one_copy(const Shape& input, const Shape& split, const Ints& order,
                                         const Shape& output) {
  const std::optional<Ints> from = axes_of_factors(input, split);
  const std::optional<Ints> to = axes_of_factors(output, permuted(split, order));
  if (!from || !to) return std::nullopt;
  const Shape input_strides = dense_strides(input);
  const Shape split_strides = dense_strides(split);
  Rearrangement copy{.starts = Ints(input.size())};
  for (size_t d = 0; d < order.size(); ++d) {
    const int64_t axis = (*from)[order[d]];
    copy.factors.push_back({(*to)[d], split[order[d]], axis, split_strides[order[d]] / input_strides[axis]});
  }
  return copy;
}

}  // namespace

void recognize_shuffles(Graph& graph) {
  const std::vector<int64_t> producers = graph.find_producers();
  const auto producer = [&](const Node* reader, std::string_view op) -> const Node* {
    if (reader == nullptr || producers[reader->inputs[0]] < 0) return nullptr;
    const Node& node = graph.nodes[producers[reader->inputs[0]]];
    return node.op == op && graph.output(node).encoding == graph.output(*reader).encoding ? &node : nullptr;
  };
  for (Node& node : graph.nodes) {
    const Node* transpose = node.op == "Reshape" ? producer(&node, "Transpose") : nullptr;
    const Node* split = producer(transpose, "Reshape");
    if (split == nullptr) continue;
    const Shape& input = graph.input(*split, 0).shape;
    const std::string name = name_of_shuffle(input, graph.output(node).shape);
    if (name.empty()) continue;
    if (const auto copy = as_one_copy(input, graph.output(*split).shape, transpose_order(graph, *transpose),
                                      graph.output(node).shape)) {
      node = {.name = node.name,
              .op = "Rearrange",
              .inputs = {split->inputs[0]},
              .outputs = node.outputs,
              .attributes = copy->attributes(),
              .source_op = name};
    }
  }
  prune(graph);
}

}  // namespace staffa
