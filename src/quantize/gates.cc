#include "quantize/gates.h"

#include <cmath>
#include <utility>

#include "quantize/equalize.h"
#include "quantize/scaled_copies.h"
#include "quantize/weights.h"

namespace staffa {
namespace {

// How many times wider the tensor's range is than its channels', where each counts by its readers' weights.
double channel_spread(const Graph& graph, const Gate& gate, const Extent& extent) {
  std::vector<double> importance;
  for (const size_t reader : gate.readers) add_squares(graph, graph.nodes[reader], importance);
  double whole = 0;
  double own = 0;
  for (size_t c = 0; c < extent.channels.size(); ++c) {
    whole += importance[c] * std::pow(extent.range.width(), 2);
    own += importance[c] * std::pow(extent.channels[c].range.with_zero().width(), 2);
  }
  return std::sqrt(whole / own);
}

// Gives the nodes that go before the activation, which becomes their product.
std::vector<Node> take_apart(Graph& graph, const Gate& gate, const Floats& factors, size_t rank) {
  Node& writer = graph.nodes[gate.writer];
  Node& activation = graph.nodes[gate.activation];
  move_factors(graph, gate.writer, gate.readers, factors);
  const ValueId lifted = graph.add_value({});
  const ValueId plain = std::exchange(writer.outputs[0], lifted);
  Shape shape(rank, 1);
  shape[1] = std::ssize(factors);
  const ValueId constant = graph.add_constant("", Tensor::from(Type::kFloat32, shape, factors));
  Node share = activation;
  activation.op == Op::kSwish ? share.become(Op::kSigmoid)
                              : share.become(Op::kHardSigmoid, UnaryParameters{1.0F / 6, 0.5F});
  share.last_layer.clear();
  share.source_op = activation.source_op = activation.shown_op();
  share.outputs = {graph.add_value({})};
  activation.become(Op::kMul);
  activation.inputs = {lifted, share.outputs[0]};
  activation.channel_factors = factors;
  return {{.name = activation.name,
           .op = Op::kMul,
           .inputs = {lifted, constant},
           .outputs = {plain},
           .source_op = share.source_op},
          share};
}

}  // namespace

std::vector<Gate> find_gates(const Graph& graph, const Roles& roles) {
  const std::vector<int> uses = count_data_uses(graph);
  const Uses index(graph);
  std::vector<Gate> gates;
  for (const auto& [id, readers] : find_copy_readers(graph, roles)) {
    const Node& activation = graph.nodes[index.producer(id)];
    const bool is_gated =
        activation.op == Op::kHardSwish ||
        (activation.op == Op::kSwish && activation.parameters.as<UnaryParameters>().alpha.value_or(1) == 1);
    const ValueId input = activation.inputs[0];
    if (!is_gated || uses[id] != std::ssize(readers) || uses[input] != 1 || index.producer(input) < 0 ||
        !roles.is_encoded[input] || graph.values[input].encoding) {
      continue;
    }
    const Node& writer = graph.nodes[index.producer(input)];
    if (writer.op == Op::kConv && has_open_weights(graph, writer) && !writer.limits &&
        !has_channels_last(writer) && !has_channels_last(graph.nodes[readers[0]])) {
      gates.push_back(
          {static_cast<size_t>(index.producer(input)), static_cast<size_t>(index.producer(id)), readers});
    }
  }
  return gates;
}

bool equalize_through_gates(Graph& graph, const std::vector<Gate>& gates, const Extents& extents) {
  constexpr double kLeastSpread = 24;
  std::map<size_t, std::vector<Node>> added;
  for (const Gate& gate : gates) {
    const Node& activation = graph.nodes[gate.activation];
    const Extent& before = extents.at(activation.inputs[0]);
    const double spread = channel_spread(graph, gate, extents.at(activation.outputs[0]));
    if (!(spread >= kLeastSpread)) continue;
    const Floats factors = equalizing_factors(graph, gate.readers, before);
    if (!factors.empty()) added[gate.activation] = take_apart(graph, gate, factors, before.shape.size());
  }
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (added.contains(index)) std::ranges::move(added[index], std::back_inserter(graph.nodes));
    graph.nodes.push_back(std::move(nodes[index]));
  }
  return !added.empty();
}

}  // namespace staffa
