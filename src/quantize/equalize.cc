#include "quantize/equalize.h"

#include <cmath>

#include "ops/normalization.h"
#include "quantize/weights.h"

namespace staffa {
namespace {

// ReLU commutes with a positive factor, and other limits do not.
bool commutes_with_factors(const Node& node) {
  const Clamp clamp = node.clamp();
  return (clamp.low == 0 || clamp.low == Clamp().low) && clamp.high == Clamp().high;
}

bool can_write(const Graph& graph, const Node& node) {
  if (node.op == Op::kConv) return has_open_weights(graph, node) && commutes_with_factors(node);
  const auto is_plain_line = [&](size_t index) {
    const Tensor* constant = graph.constant_input(node, index);
    return constant != nullptr && constant->type() == Type::kFloat32 && constant->shape().size() == 1 &&
           constant->count() == graph.input(node, 1).constant->count() && constant->count() > 1;
  };
  return node.op == Op::kLayerNorm && node.parameters.as<LayerNormParameters>().first_axis == -1 &&
         is_plain_line(1) && (!node.has_input(2) || is_plain_line(2));
}

// For each input channel, the largest share that one of its weights takes of an output's range. It is empty
// when each output reads one channel, since that output's own scale then absorbs any factor.
Floats weight_shares(const Graph& graph, const std::vector<size_t>& readers, int64_t channels) {
  Floats shares;
  for (const size_t reader : readers) {
    const Node& node = graph.nodes[reader];
    const Tensor& weights = *graph.constant_input(node, 1);
    if (weights.shape()[1] == 1) continue;
    shares.resize(channels);
    const int64_t depth = weights.count() / weights.shape()[0];
    const auto largest_of = [](std::span<const float> values) {
      const Range range = Range::of(values);
      return std::max({-range.low, range.high, std::numeric_limits<float>::min()});
    };
    Floats largest;
    for (int64_t first = 0; first < weights.count(); first += depth)
      largest.push_back(largest_of(weights.elements<float>().subspan(first, depth)));
    for_each_input_run(node, weights.shape(), weights.elements<float>(),
                       [&](int64_t output, int64_t channel, std::span<const float> run) {
                         shares[channel] = std::max(shares[channel], largest_of(run) / largest[output]);
                       });
  }
  return shares;
}

Floats choose_factors(const Extent& extent, const Floats& weight_shares) {
  constexpr double kLeastShare = 1.0 / 256;
  const double largest = std::max(-extent.range.low, extent.range.high);
  const double below = std::max<double>(-extent.range.low, largest / 4);
  const double above = std::max<double>(extent.range.high, largest / 4);
  // After a Gelu or a Swish, a channel at rest is a little below zero.
  const bool is_rectified = extent.range.high > -8 * extent.range.low;
  Floats factors;
  for (size_t c = 0; c < extent.channels.size(); ++c) {
    const double share =
        std::max({-extent.channels[c].range.low / below, extent.channels[c].range.high / above, kLeastShare});
    const double activity =
        static_cast<double>(is_rectified ? extent.channels[c].positives : extent.channels[c].non_zeros) *
        static_cast<double>(extent.channels.size()) / static_cast<double>(extent.elements);
    // No channel is lifted to the top of the range, and one that calibration barely stirred may do much more
    // later.
    double lift = std::min(0.8 * std::pow(share, -0.85), 1 + 256 * activity * activity);
    // Dense readers pay in their weights for what the activation gains, so the two meet half way.
    if (!weight_shares.empty()) lift = std::min(lift, std::sqrt(weight_shares[c] / share));
    factors.push_back(static_cast<float>(1 / std::max(lift, 1.0)));
  }
  return factors;
}

void replace_constant(Graph& graph, Node& node, size_t index,
                      const std::function<void(const Shape&, std::span<float>)>& change) {
  if (!node.has_input(index)) return;
  const Value old = graph.input(node, index);
  Floats values = old.constant->converted<float>();
  change(old.shape, values);
  node.inputs[index] =
      graph.add_constant(old.name, Tensor::from(Type::kFloat32, old.shape, std::move(values)));
}

}  // namespace

std::vector<ScaledLayers> find_chains(const Graph& graph, const Roles& roles) {
  std::vector<int> other_uses = count_data_uses(graph);
  std::vector<ScaledLayers> chains;
  std::map<ValueId, size_t> chain_of;
  const auto join = [&](size_t chain, size_t node) {
    chains[chain].writers.push_back(node);
    chain_of[chains[chain].tensors.emplace_back(graph.nodes[node].outputs[0])] = chain;
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool channels_last = node.op == Op::kLayerNorm || has_channels_last(node);
    const auto read = chain_of.find(node.inputs[0]);
    if (read != chain_of.end() && chains[read->second].channels_last == channels_last) {
      const bool pools =
          (node.op == Op::kMaxPool || node.op == Op::kAveragePool) && commutes_with_factors(node);
      const bool convolves = node.op == Op::kConv && has_open_weights(graph, node);
      if (pools) join(read->second, index);
      if (convolves) chains[read->second].readers.push_back(index);
      if (pools || convolves) --other_uses[node.inputs[0]];
    }
    if (!can_write(graph, node)) continue;
    chains.push_back({.channels_last = channels_last});
    join(chains.size() - 1, index);
  }
  std::erase_if(chains, [&](const ScaledLayers& chain) {
    return chain.readers.empty() || std::ranges::any_of(chain.tensors, [&](ValueId id) {
             return other_uses[id] > 0 || !roles.is_encoded[id] || graph.values[id].encoding;
           });
  });
  return chains;
}

Floats equalizing_factors(const Graph& graph, const std::vector<size_t>& readers, const Extent& extent) {
  // With fewer values than this, a channel's range is not known.
  constexpr int64_t kLeastPositions = 256;
  const int64_t channels = std::ssize(extent.channels);
  if (channels < 2 || extent.elements < kLeastPositions * channels || !(extent.range.width() > 0)) return {};
  return choose_factors(extent, weight_shares(graph, readers, channels));
}

void move_factors(Graph& graph, size_t writer, const std::vector<size_t>& readers, const Floats& factors) {
  for (const size_t input : {1, 2}) {
    replace_constant(graph, graph.nodes[writer], input, [&](const Shape&, std::span<float> values) {
      const size_t depth = values.size() / factors.size();
      for (size_t i = 0; i < values.size(); ++i) values[i] /= factors[i / depth];
    });
  }
  for (const size_t reader : readers) {
    Node& node = graph.nodes[reader];
    replace_constant(graph, node, 1, [&](const Shape& shape, std::span<float> weights) {
      for_each_input_run(node, shape, weights, [&](int64_t, int64_t channel, std::span<float> run) {
        for (float& weight : run) weight *= factors[channel];
      });
    });
  }
}

void equalize(Graph& graph, const ScaledLayers& chain, Extents& extents) {
  const Floats factors = equalizing_factors(graph, chain.readers, extents.at(chain.tensors[0]));
  if (factors.empty()) return;
  move_factors(graph, chain.writers[0], chain.readers, factors);
  for (size_t i = 0; i < chain.writers.size(); ++i) {
    graph.nodes[chain.writers[i]].channel_factors = factors;
    Extent& scaled = extents.at(chain.tensors[i]);
    scaled.range = {};
    for (size_t c = 0; c < scaled.channels.size(); ++c) {
      scaled.range.include(
          {scaled.channels[c].range.low / factors[c], scaled.channels[c].range.high / factors[c]});
    }
  }
}

}  // namespace staffa
