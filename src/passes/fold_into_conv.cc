#include "ops/parameters.h"
#include "passes/absorb.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// A Conv whose weights and bias are constants.
struct ConstantConv {
  static std::optional<ConstantConv> of(const Graph& graph, const Node& node) {
    const Tensor* weights = node.op == Op::kConv ? graph.constant_input(node, 1) : nullptr;
    if (weights == nullptr || graph.input(node, 1).real_type() != Type::kFloat32 ||
        weights->shape().size() < 2 || weights->count() == 0) {
      return std::nullopt;
    }
    ConstantConv conv{
        .weights = *weights, .encoding = graph.input(node, 1).encoding, .channels = weights->shape()[0]};
    conv.bias.resize(conv.channels);
    if (node.has_input(2)) {
      const std::optional<Tensor> bias = graph.real_constant(node, 2);
      if (!bias || bias->shape() != Shape{conv.channels}) return {};
      conv.bias = bias->converted<float>();
    }
    const int64_t weight_rank = std::ssize(weights->shape());
    conv.rank = weight_rank > 2 ? weight_rank : node.parameters.as<ConvParameters>().rank.value_or(0);
    conv.channels_last = has_channels_last(node);
    return conv;
  }

  // The constant's value for each channel, if broadcasting it varies along the channel axis alone.
  std::optional<Floats> per_channel(const std::optional<Tensor>& constant) const {
    if (!constant) return std::nullopt;
    const Shape& shape = constant->shape();
    if (std::ssize(shape) > std::max<int64_t>(rank, 1)) return std::nullopt;
    if (constant->count() == 1) return Floats(channels, constant->elements<float>()[0]);
    const int64_t from_end = channels_last ? 1 : rank - 1;
    if (from_end < 1 || from_end > std::ssize(shape) || constant->count() != channels) return std::nullopt;
    return shape[shape.size() - from_end] == channels ? std::optional(constant->converted<float>())
                                                      : std::nullopt;
  }

  // Codes take a factor in their scales, which must stay positive.
  bool can_scale(const Floats& factors) const {
    if (!encoding || factors.empty()) return true;
    const auto [least, most] = std::ranges::minmax(encoding->scales);
    return encoding->axis <= 0 && encoding->block_size == 0 &&
           std::ranges::all_of(factors, [low = least, high = most](float factor) {
             return factor * low > 0 && factor * high < std::numeric_limits<float>::infinity();
           });
  }

  Tensor weights;
  std::optional<Encoding> encoding;
  int64_t channels = 0;
  Floats bias;
  int64_t rank = 0;  // Of the output; 0 when it is not known.
  bool channels_last = false;
};

// y = x * scales + shifts. An empty one does nothing.
struct ChannelAffine {
  Floats scales;
  Floats shifts;
};

std::optional<ChannelAffine> as_channel_affine(const Graph& graph, const ConstantConv& conv, const Node& node,
                                               size_t input) {
  if ((node.op == Op::kAdd || node.op == Op::kMul) && input < 2) {
    const std::optional<Floats> values = conv.per_channel(graph.real_constant(node, 1 - input));
    if (!values) return std::nullopt;
    return node.op == Op::kMul ? ChannelAffine{.scales = *values} : ChannelAffine{.shifts = *values};
  }
  const std::optional<ConstantConv> next = ConstantConv::of(graph, node);
  if (!next || input != 0 || next->encoding || next->weights.shape() != Shape{conv.channels, 1}) {
    return std::nullopt;
  }
  const bool same_axis = next->channels_last == conv.channels_last || conv.rank == 2;
  if (!same_axis || node.parameters.as<ConvParameters>().groups != conv.channels) return std::nullopt;
  return ChannelAffine{.scales = next->weights.converted<float>(), .shifts = next->bias};
}

ValueId scale_weights(const ConstantConv& conv, const Floats& factors, Graph& graph) {
  if (conv.encoding) {
    Encoding encoding = *conv.encoding;
    encoding.axis = 0;
    encoding.scales.resize(conv.channels, conv.encoding->scale());
    encoding.zero_points.resize(conv.channels, conv.encoding->zero_point());
    std::ranges::transform(encoding.scales, factors, encoding.scales.begin(), std::multiplies());
    return graph.add_constant("", conv.weights, encoding);
  }
  Floats weights = conv.weights.converted<float>();
  const int64_t depth = std::ssize(weights) / conv.channels;
  for (int64_t c = 0; c < conv.channels; ++c) {
    for (float& weight : std::span(weights).subspan(c * depth, depth)) weight *= factors[c];
  }
  return graph.add_constant("", Tensor::from(Type::kFloat32, conv.weights.shape(), std::move(weights)));
}

void apply(const ChannelAffine& affine, ConstantConv conv, Graph& graph, Node& node) {
  node.inputs.resize(3);
  if (!affine.scales.empty()) node.inputs[1] = scale_weights(conv, affine.scales, graph);
  for (size_t c = 0; c < affine.scales.size(); ++c) conv.bias[c] *= affine.scales[c];
  for (size_t c = 0; c < affine.shifts.size(); ++c) conv.bias[c] += affine.shifts[c];
  node.inputs[2] =
      graph.add_constant("", Tensor::from(Type::kFloat32, {conv.channels}, std::move(conv.bias)));
}

}  // namespace

void fold_into_conv(Graph& graph) {
  absorb_into_producers(graph, [&](Node& producer, const Node& node, size_t input) {
    if (producer.limits) return false;
    const std::optional<ConstantConv> conv = ConstantConv::of(graph, producer);
    if (!conv) return false;
    const std::optional<ChannelAffine> affine = as_channel_affine(graph, *conv, node, input);
    if (!affine || !conv->can_scale(affine->scales)) return false;
    apply(*affine, *conv, graph, producer);
    producer.limits = node.limits;
    return true;
  });
}

}  // namespace staffa
