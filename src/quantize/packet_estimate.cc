#include "quantize/packet_estimate.h"

#include <utility>

#include "base/arithmetic.h"
#include "ops/unary.h"

namespace staffa {

PacketEstimate::PacketEstimate(const Graph& graph, const Activations& activations, const ScaledCopies& copies,
                               const Extents& extents)
    : graph_(graph), activations_(activations), copies_(copies), extents_(extents) {
  const Precisions narrow(graph);
  for (const Port& port : graph.inputs) {
    if (activations.has(port.value)) neighbours_[activations.leader(port.value)];
  }
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    narrow_packets_ += packets(index, narrow);
    for (const Values* ids : {&graph.nodes[index].inputs, &graph.nodes[index].outputs}) {
      for (const ValueId id : *ids) {
        if (activations.has(id) && graph.nodes[index].op != Op::kShape)
          neighbours_[activations.leader(id)].insert(index);
      }
    }
  }
}

double PacketEstimate::elements(ValueId id) const {
  const auto found = extents_.find(id);
  return found == extents_.end() ? 0 : static_cast<double>(found->second.elements) / found->second.samples;
}

double PacketEstimate::depth(const Node& node) const {
  if (node.op == Op::kMatMul && extents_.contains(node.inputs[0]) &&
      !extents_.at(node.inputs[0]).shape.empty())
    return static_cast<double>(extents_.at(node.inputs[0]).shape.back());
  if (node.op == Op::kRecurrent && graph_.input(node, 1).constant)
    return static_cast<double>(graph_.input(node, 1).shape[0]);
  const Tensor* weights =
      node.op == Op::kConv || node.op == Op::kConvTranspose ? graph_.constant_input(node, 1) : nullptr;
  return weights != nullptr && weights->count() > 0
             ? static_cast<double>(weights->count()) / static_cast<double>(weights->shape()[0])
             : 0;
}

double PacketEstimate::work(const Node& node) const {
  return operator_of(node).is_alias ? 0 : elements(node.outputs[0]) * std::max(depth(node), 1.0);
}

double PacketEstimate::layer_packets(size_t index, const Precisions& precisions) const {
  const Node& node = graph_.nodes[index];
  const ValueId input = node.inputs[0];
  const bool reads_copy = activations_.has(input) && copies_.contains(input) &&
                          precisions[Part::group(activations_.leader(input))] == Precision::kScaled &&
                          precisions[Part::weights(index)] == Precision::k8;
  const double planes = activations_.bits(input, precisions) > 8 && !reads_copy ? 2 : 1;
  const double weight_planes = precisions[Part::weights(index)] == Precision::k8 ? 1 : 2;
  const bool writes_wide = activations_.bits(node.outputs[0], precisions) > 8;
  const double outputs = elements(node.outputs[0]);
  const Shape& weights = graph_.input(node, 1).shape;
  const auto groups = node.parameters.as<ConvParameters>().groups;
  if (groups > 1 && weights[1] == 1) {
    const double for_wide_input = writes_wide ? 1.35 : 2;
    const double for_narrow_input = writes_wide ? 1.2 : 1;
    const double for_codes = planes > 1 ? for_wide_input : for_narrow_input;
    return outputs * (0.13 + 0.022 * depth(node)) * (weight_planes > 1 ? 3 : for_codes);
  }
  const int64_t channels = ceil_div(weights[0], groups);
  const double lanes = outputs * static_cast<double>(round_up(channels, 32)) / static_cast<double>(channels);
  const double rescaling = writes_wide || planes * weight_planes > 1 ? 0.12 : 0;
  return (lanes * (depth(node) / 250 + 0.15) + elements(input) * 0.05) * planes * weight_planes +
         lanes * rescaling;
}

double PacketEstimate::packets(size_t index, const Precisions& precisions) const {
  const Node& node = graph_.nodes[index];
  const ValueId output = node.outputs[0];
  if (!activations_.has(output)) return 0;
  const double outputs = elements(output);
  const bool is_copied =
      copies_.contains(output) && precisions[Part::group(activations_.leader(output))] == Precision::kScaled;
  // A table and the copy after it run as one.
  const double copy = is_copied ? (find_unary(node.op) != nullptr ? 0.04 : 0.15) * outputs : 0;
  if (node.is_conversion || operator_of(node).is_alias) return copy;
  const auto planes = [&](ValueId id) { return activations_.bits(id, precisions) > 8 ? 2.0 : 1.0; };
  const bool any_wide = planes(output) > 1 ||
                        std::ranges::any_of(data_inputs(node), [&](ValueId id) { return planes(id) > 1; });
  const double inputs = elements(node.inputs[0]);
  if (node.op == Op::kMatMul)
    return copy + outputs * (depth(node) / 160 + 0.1) * planes(node.inputs[0]) * planes(node.inputs[1]);
  // Each vector of weights is loaded for a single row.
  if (node.op == Op::kRecurrent) {
    return copy +
           outputs * (depth(node) / 110 * (precisions[Part::weights(index)] == Precision::k8 ? 1 : 2) + 6);
  }
  if (depth(node) > 0) return copy + layer_packets(index, precisions);
  if (operator_of(node).only_selects)
    return copy + std::max(inputs * (node.op == Op::kMaxPool ? 1 : 0), outputs) * 0.06 * planes(output);
  if (node.op == Op::kLayerNorm) return copy + outputs * 0.35;
  if (node.op == Op::kSoftmax) return copy + outputs * 1.2;
  return copy + std::max(inputs, outputs) * (any_wide ? 0.14 : 0.04);
}

double PacketEstimate::added_packets(const Setting& setting, Precisions& precisions) const {
  const auto total = [&] {
    if (setting.part.is_weights) return packets(setting.part.index, precisions);
    double sum = 0;
    for (const size_t index : neighbours(setting.part.index)) sum += packets(index, precisions);
    return sum;
  };
  const Precision before = std::exchange(precisions[setting.part], setting.precision);
  const double after = total();
  precisions[setting.part] = before;
  return after - total();
}

}  // namespace staffa
