#include <algorithm>
#include <numeric>

#include "graph/uses.h"
#include "ops/operator.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// For each value, whether it is an image whose second axis still holds its channels.
std::vector<bool> find_planar_images(const Graph& graph, const std::set<std::string>& inputs) {
  std::vector<bool> is_planar(graph.values.size());
  for (const Port& port : graph.inputs) is_planar[port.value] = inputs.contains(port.name);
  for (const Node& node : graph.nodes) {
    const Operator& op = operator_of(node);
    const bool has_windows = op.layout == LayoutRule::kChannelsLast || node.op == Op::kConvTranspose;
    const bool rearranges =
        op.is_alias || node.op == Op::kTranspose || node.op == Op::kMoveAxis || node.op == Op::kMatMul;
    const bool follows =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && is_planar[id]; });
    for (const ValueId id : node.outputs) {
      is_planar[id] =
          has_windows ? !has_channels_last(node) : follows && (!rearranges || node.op == Op::kIdentity);
    }
  }
  return is_planar;
}

// Gives the port a value of its own, with channels last, and returns the node that joins it to the old one.
Node turn_port(Graph& graph, Port& port, bool is_input) {
  std::vector<Dimension>& dimensions = *port.dimensions;
  std::rotate(dimensions.begin() + 1, dimensions.begin() + 2, dimensions.end());
  Ints order(dimensions.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, is_input ? order.end() - 1 : order.begin() + 2, order.end());
  const ValueId inner = port.value;
  const Value& old = graph.values[inner];
  port.value = graph.add_value({.name = port.name, .type = old.real_type(), .encoding = old.encoding});
  if (graph.values[inner].name == port.name) graph.values[inner].name.clear();
  // An output's node is part of the layer that wrote it, so that the tensor is still found by that.
  const int64_t producer = Uses(graph).producer(inner);
  const Node layer = !is_input && producer >= 0 ? graph.nodes[producer] : Node{.name = port.name};
  return {.name = layer.name,
          .op = Op::kTranspose,
          .inputs = {is_input ? port.value : inner},
          .outputs = {is_input ? inner : port.value},
          .parameters = TransposeParameters{order},
          .is_conversion = true,
          .last_layer = layer.last_layer};
}

bool has_image_rank(const Port& port) { return port.sizes().size() == 4 || port.sizes().size() == 5; }

}  // namespace

std::set<std::string> put_channels_last(Graph& graph, const std::vector<std::string>& kept) {
  const auto is_free = [&](const Port& port) {
    return has_image_rank(port) && std::ranges::count(kept, port.name) == 0 &&
           std::ranges::count(graph.caller_inputs(), port.name, &Port::name) +
                   std::ranges::count(graph.caller_outputs(), port.name, &Port::name) >
               0;
  };
  std::set<std::string> inputs;
  for (const Port& port : graph.inputs) {
    if (is_free(port)) inputs.insert(port.name);
  }
  const std::vector<bool> is_planar = find_planar_images(graph, inputs);
  for (Port& port : graph.outputs) {
    if (is_free(port) && is_planar[port.value]) graph.nodes.push_back(turn_port(graph, port, false));
  }
  for (Port& port : graph.inputs) {
    if (inputs.contains(port.name)) graph.nodes.insert(graph.nodes.begin(), turn_port(graph, port, true));
  }
  return inputs;
}

}  // namespace staffa
