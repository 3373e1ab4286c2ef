#include "backends/cpu/conv_layer.h"

#include <bit>

namespace staffa::cpu {

ChannelTables::ChannelTables(Floats bias, Clamp clamp) : real_bias_(std::move(bias)), clamp_(clamp) {
  real_bias_.resize(real_bias_.size() + kMostLanes);
}

ChannelTables::ChannelTables(std::vector<int32_t> bias, std::span<const Rescale> rescale, OutputCodes codes,
                             std::span<const int32_t> low_bias)
    : bias_(std::move(bias)),
      multipliers_(rescale.size() + kMostLanes),
      low_bias_(low_bias.begin(), low_bias.end()),
      codes_(codes) {
  const size_t size = multipliers_.size();
  bias_.resize(size);
  if (!low_bias_.empty()) low_bias_.resize(size);
  const auto put = [&](std::vector<int32_t>& table, size_t channel, int32_t shift) {
    if (shift <= 0) return;
    table.resize(size);
    table[channel] = shift;
  };
  if (std::ranges::any_of(rescale, &Rescale::shift)) masks_.resize(size, -1);
  for (size_t c = 0; c < rescale.size(); ++c) {
    const auto [multiplier, shift] = rescale[c];
    // Not every vector unit shifts each lane by its own count. Clearing the sum's low bits and shifting the
    // multiplier gives the same product, as far as the multiplier ends in zeros.
    const int32_t cleared = std::clamp(-shift, 0, std::countr_zero(static_cast<uint32_t>(multiplier)));
    multipliers_[c] = multiplier >> cleared;
    if (shift < 0) masks_[c] = -(1 << -shift);
    put(shifts_, c, shift);
    put(right_shifts_, c, -shift - cleared);
  }
}

OutputStage ChannelTables::stage() const {
  if (bias_.empty()) return {.bias = real_bias_.data(), .clamp = clamp_};
  const auto or_null = [](const std::vector<int32_t>& table) {
    return table.empty() ? nullptr : table.data();
  };
  return {.bias = bias_.data(),
          .multipliers = multipliers_.data(),
          .masks = or_null(masks_),
          .shifts = or_null(shifts_),
          .right_shifts = or_null(right_shifts_),
          .low_bias = or_null(low_bias_),
          .codes = codes_};
}

bool ConvSpec::serves(const Graph& graph, const Node& node) {
  const bool is_layer = node.op == Op::kBlockMatMul ||
                        (is_one_of(node.op, Op::kConv, Op::kFixedConv) && has_channels_last(node));
  return is_layer && graph.constant_input(node, 1) != nullptr &&
         (!node.has_input(bias_input(node)) || graph.constant_input(node, bias_input(node)) != nullptr) &&
         !CodeWidths(graph, node).any() && graph.output(node).bytes() > 0 && graph.input(node, 0).bytes() > 0;
}

ConvSpec::ConvSpec(const Graph& its_graph, const Node& its_node, const Epilogue& its_epilogue)
    : graph(its_graph),
      node(its_node),
      shape(ConvShape::of(graph, node)),
      clamp(node.clamp()),
      epilogue(its_epilogue) {
  if (node.op == Op::kFixedConv) {
    fixed.emplace(FixedConv::of(graph, node));
  } else {
    const Tensor* given = graph.constant_input(node, bias_input(node));
    bias = given != nullptr ? given->converted<float>() : Floats(shape.outputs);
  }
}

ChannelTables ConvSpec::tables(int32_t code_offset) const {
  if (!fixed) return {bias, clamp};
  const int64_t depth = shape.depth();
  std::vector<int32_t> folded(shape.outputs);
  for (int64_t c = 0; c < shape.outputs; ++c) {
    // These sums may wrap, as the kernels' do. The result is in range.
    uint32_t codes = 0;
    for (int64_t k = 0; k < depth; ++k) codes += fixed->weights.code(c * depth + k);
    const int64_t steps = codes - depth * fixed->weights.zero_point(c);
    folded[c] = static_cast<int32_t>(fixed->bias[c] - fixed->input_zero_point * steps +
                                     code_offset * (codes - depth * 128));
  }
  return {folded, fixed->rescale, fixed->output};
}

}  // namespace staffa::cpu
