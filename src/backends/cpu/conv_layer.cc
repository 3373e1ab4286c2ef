#include "backends/cpu/conv_layer.h"

namespace staffa::cpu {

ChannelTables::ChannelTables(Floats bias, Clamp clamp) : real_bias_(std::move(bias)), clamp_(clamp) {
  real_bias_.resize(real_bias_.size() + kMostLanes);
}

ChannelTables::ChannelTables(std::vector<int32_t> bias, std::span<const Rescale> rescale, OutputCodes codes)
    : bias_(std::move(bias)), multipliers_(rescale.size() + kMostLanes), codes_(codes) {
  bias_.resize(multipliers_.size());
  std::ranges::transform(rescale, multipliers_.begin(), &Rescale::multiplier);
  if (std::ranges::none_of(rescale, &Rescale::shift)) return;
  shifts_.resize(multipliers_.size());
  std::ranges::transform(rescale, shifts_.begin(), &Rescale::shift);
}

OutputStage ChannelTables::stage() const {
  if (bias_.empty()) return {.bias = real_bias_.data(), .clamp = clamp_};
  return {.bias = bias_.data(),
          .multipliers = multipliers_.data(),
          .shifts = shifts_.empty() ? nullptr : shifts_.data(),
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
