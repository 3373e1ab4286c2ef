#include "passes/known_sizes.h"

#include <algorithm>

#include "ops/operator.h"
#include "passes/passes.h"

namespace staffa {
namespace {

std::vector<std::optional<Shape>> find_every_shape(Graph graph) {
  std::vector<std::optional<Shape>> shapes(graph.values.size());
  if (!std::ranges::all_of(graph.inputs, &Port::is_fixed)) return shapes;
  for (const Port& port : graph.inputs) graph.values[port.value].shape = port.sizes();
  Values asked;
  for (const Port& port : graph.inputs) asked.push_back(port.value);
  for (const Node& node : graph.nodes) asked.push_back(node.outputs[0]);
  graph.outputs.clear();
  for (const ValueId id : asked) graph.outputs.push_back({.value = id});
  try {
    specialize(graph);
  } catch (const Error&) {
    // If the model is at fault, its own check says so.
    return shapes;
  }
  const std::vector<bool> unsized = find_unsized(graph);
  for (size_t i = 0; i < asked.size(); ++i) {
    const ValueId id = graph.outputs[i].value;
    if (!unsized[id]) shapes[asked[i]] = graph.values[id].shape;
  }
  return shapes;
}

// `sizes` are those of the values before it. Only a size above 1 survives broadcasting.
int64_t last_size_written(const Graph& graph, const Node& node, const Ints& sizes) {
  if (node.op == Op::kConv && has_channels_last(node)) {
    const Tensor* weights = graph.constant_input(node, 1);
    return weights != nullptr && !weights->shape().empty() ? weights->shape()[0] : Dimension::kUnknown;
  }
  if (node.op == Op::kGather && node.parameters.as<AxisParameters>().axis == 0) {
    const Tensor* table = graph.constant_input(node, 0);
    return table != nullptr && table->shape().size() > 1 ? table->shape().back() : Dimension::kUnknown;
  }
  int64_t largest = Dimension::kUnknown;
  if (node.op != Op::kLayerNorm && operator_of(node).layout != LayoutRule::kElementwise) return largest;
  for (const ValueId id : data_inputs(node)) {
    if (id != kNoValue && sizes[id] > 1) largest = std::max(largest, sizes[id]);
  }
  return largest;
}

Ints find_last_sizes(const Graph& graph) {
  Ints sizes(graph.values.size(), Dimension::kUnknown);
  for (size_t id = 0; id < sizes.size(); ++id) {
    const std::optional<Tensor>& constant = graph.values[id].constant;
    if (constant && !constant->shape().empty()) sizes[id] = constant->shape().back();
  }
  for (const Port& port : graph.inputs) {
    if (!port.sizes().empty()) sizes[port.value] = port.sizes().back();
  }
  for (const Node& node : graph.nodes) sizes[node.outputs[0]] = last_size_written(graph, node, sizes);
  return sizes;
}

}  // namespace

const std::optional<Shape>& KnownSizes::shape(ValueId id) {
  if (shapes_.empty()) shapes_ = find_every_shape(graph_);
  return shapes_[id];
}

std::optional<int64_t> KnownSizes::last_size(ValueId id) {
  if (last_sizes_.empty()) last_sizes_ = find_last_sizes(graph_);
  if (last_sizes_[id] >= 0) return last_sizes_[id];
  const std::optional<Shape>& whole = shape(id);
  return whole && !whole->empty() ? std::optional(whole->back()) : std::nullopt;
}

}  // namespace staffa
