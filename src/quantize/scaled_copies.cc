#include "quantize/scaled_copies.h"

#include <cmath>

#include "quantize/equalize.h"
#include "quantize/weights.h"

namespace staffa {
namespace {

constexpr float kGainStep = 1.0F / 256;

Importance importance_after(const Graph& graph, const ScaledCopy& copy, int channel_axis) {
  Importance importance{channel_axis, std::vector<double>(copy.gains.size())};
  for (const size_t reader : copy.readers) add_squares(graph, graph.nodes[reader], importance.channels);
  for (size_t c = 0; c < copy.gains.size(); ++c) importance.channels[c] /= copy.gains[c] * copy.gains[c];
  return importance;
}

}  // namespace

ValueId ScaledCopy::add_to(Graph& graph, ValueId source, bool is_coded) const {
  const Tensor reals = Tensor::from(Type::kFloat32, shape, gains);
  const Encoding steps{.bits = 16, .scales = {kGainStep}, .zero_points = {0}};
  const ValueId factors =
      is_coded ? graph.add_constant("", quantize(reals, steps), steps) : graph.add_constant("", reals);
  const ValueId copy = graph.add_value({.encoding = is_coded ? std::optional(encoding) : std::nullopt});
  graph.nodes.push_back(
      {.name = graph.values[source].name, .op = Op::kMul, .inputs = {source, factors}, .outputs = {copy}});
  return copy;
}

std::map<ValueId, std::vector<size_t>> find_copy_readers(const Graph& graph, const Roles& roles) {
  const Uses uses(graph);
  std::map<ValueId, std::vector<size_t>> readers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const ValueId input = node.inputs[0];
    if (node.op != Op::kConv || !has_open_weights(graph, node) || !roles.is_encoded[input] ||
        !roles.is_encoded[node.outputs[0]] || graph.values[input].encoding || uses.producer(input) < 0) {
      continue;
    }
    std::vector<size_t>& others = readers[input];
    if (others.empty() || has_channels_last(graph.nodes[others[0]]) == has_channels_last(node)) {
      others.push_back(index);
    }
  }
  return readers;
}

ScaledCopies plan_copies(const Graph& graph, const std::map<ValueId, std::vector<size_t>>& readers,
                         const Extents& extents) {
  ScaledCopies copies;
  for (const auto& [id, layers] : readers) {
    const Extent& extent = extents.at(id);
    Floats gains = equalizing_factors(graph, layers, extent);
    if (gains.empty()) continue;
    Range range;
    for (size_t c = 0; c < gains.size(); ++c) {
      gains[c] = std::min(std::round(1 / gains[c] / kGainStep), float{UINT16_MAX}) * kGainStep;
      range.include({extent.channels[c].range.low * gains[c], extent.channels[c].range.high * gains[c]});
    }
    if (std::ranges::max(gains) < 1.5) continue;
    Shape shape(extent.shape.size(), 1);
    shape[normalize_axis(extent.channel_axis, shape.size())] = std::ssize(gains);
    if (extent.channel_axis < 0) shape = {std::ssize(gains)};
    ScaledCopy copy{layers, gains, shape, {range, {}}, {}};
    copy.histogram = {range, importance_after(graph, copy, extent.channel_axis), gains};
    copies.emplace(id, std::move(copy));
  }
  return copies;
}

}  // namespace staffa
