#include "quantize/packet_estimate.h"

#include "base/arithmetic.h"

namespace staffa {

PacketEstimate::PacketEstimate(const Graph& graph, const Activations& activations, const Extents& extents)
    : graph_(graph), activations_(activations), extents_(extents) {
  for (const Node& node : graph.nodes) {
    for (const Values* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (activations.has(id)) neighbours_[activations.leader(id)].insert(&node);
      }
    }
  }
}

double PacketEstimate::elements(ValueId id) const {
  return extents_.contains(id) ? static_cast<double>(extents_.at(id).elements) : 0;
}

double PacketEstimate::depth(const Node& node) const {
  if (node.op == "MatMul" && extents_.contains(node.inputs[0]))
    return static_cast<double>(extents_.at(node.inputs[0]).last_size);
  const Tensor* weights =
      node.op == "Conv" || node.op == "ConvTranspose" ? graph_.constant_input(node, 1) : nullptr;
  return weights != nullptr ? static_cast<double>(weights->count()) / static_cast<double>(weights->shape()[0])
                            : 0;
}

double PacketEstimate::packets(const Node& node, const std::function<bool(ValueId)>& is_wide) const {
  if (node.is_conversion || operator_of(node).is_alias || !activations_.has(node.outputs[0])) return 0;
  const auto planes = [&](ValueId id) {
    return activations_.has(id) && is_wide(activations_.leader(id)) ? 2.0 : 1.0;
  };
  const bool any_wide = planes(node.outputs[0]) > 1 ||
                        std::ranges::any_of(data_inputs(node), [&](ValueId id) { return planes(id) > 1; });
  const double inputs = elements(node.inputs[0]);
  const double outputs = elements(node.outputs[0]);
  const double first_planes = planes(node.inputs[0]);
  if (node.op == "MatMul") return outputs * (depth(node) / 160 + 0.1) * first_planes * planes(node.inputs[1]);
  if (depth(node) > 0) {
    const Shape& weights = graph_.input(node, 1).shape;
    const auto groups = node.attributes.get<int64_t>("group", 1);
    if (groups > 1 && weights[1] == 1)
      return outputs * (any_wide ? 0.2 + 0.04 * depth(node) : 0.1 + 0.022 * depth(node));
    const int64_t channels = ceil_div(weights[0], groups);
    const double lanes =
        outputs * static_cast<double>(round_up(channels, 32)) / static_cast<double>(channels);
    return (lanes * (depth(node) / 250 + (any_wide ? 0.13 : 0.1)) +
            inputs * (first_planes > 1 ? 0.08 : 0.05)) *
           first_planes;
  }
  if (operator_of(node).only_selects)
    return std::max(inputs * (node.op == "MaxPool" ? 1 : 0), outputs) * 0.06 * planes(node.outputs[0]);
  if (node.op == "LayerNorm") return outputs;
  if (node.op == "Softmax") return outputs * (any_wide ? 2.5 : 1.2);
  const bool looks_up = data_inputs(node).size() == 1 && outputs == inputs;
  return std::max(inputs, outputs) * (any_wide ? (looks_up ? 0.6 : 0.25) : 0.08);
}

double PacketEstimate::macs() const {
  double total = 0;
  for (const Node& node : graph_.nodes) total += elements(node.outputs[0]) * std::max(depth(node), 1.0);
  return total;
}

double PacketEstimate::narrow_packets() const {
  double total = 1;
  for (const Node& node : graph_.nodes) total += packets(node, [](ValueId) { return false; });
  return total;
}

double PacketEstimate::added_packets(ValueId leader, const std::set<ValueId>& wide) const {
  double added = 0;
  const auto found = neighbours_.find(leader);
  if (found == neighbours_.end()) return 0;
  for (const Node* node : found->second) {
    added += packets(*node, [&](ValueId id) { return id == leader || wide.contains(id); }) -
             packets(*node, [&](ValueId id) { return wide.contains(id); });
  }
  return added;
}

}  // namespace staffa
