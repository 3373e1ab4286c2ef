#include "quantize/short_scales.h"

#include <cmath>

#include "base/arithmetic.h"
#include "passes/short_rescale.h"

namespace staffa {
namespace {

// The same weights in the larger steps of `coarser`.
Tensor recoded(const Value& weights, const Encoding& coarser) {
  const Encoding& given = encoding_of(weights);
  const ScaleGroups groups(weights.shape, given.axis, 0);
  const std::vector<int32_t> codes = weights.constant->converted<int32_t>();
  std::vector<int32_t> coarse(codes.size());
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    const int64_t group = groups.of(i);
    const double real = (codes[i] - given.zero_points[group]) * double{given.scales[group]};
    coarse[i] = static_cast<int32_t>(round_to_int(real / coarser.scales[group]) + given.zero_points[group]);
  }
  if (given.is_wide())
    return Tensor::from(weights.type, weights.shape, std::vector<uint16_t>(coarse.begin(), coarse.end()));
  return Tensor::from(weights.type, weights.shape, std::vector<uint8_t>(coarse.begin(), coarse.end()));
}

// An error in a channel's mean harms later layers far more than one in its variation.
void keep_means(Graph& graph, Node& node, std::span<const double> gains, std::span<const double> mean_sums) {
  const Value bias = graph.input(node, 2);
  Floats reals = bias.constant->converted<float>();
  for (size_t c = 0; c < reals.size(); ++c) reals[c] -= static_cast<float>((gains[c] - 1) * mean_sums[c]);
  node.inputs[2] = graph.add_constant(bias.name, Tensor::from(Type::kFloat32, bias.shape, std::move(reals)));
}

}  // namespace

void fit_scales_to_short_rescale(Graph& graph, Node& node, std::span<const double> mean_sums) {
  // The products take up to half of 32 bits, and the offset gets half of the rest.
  constexpr double kOffsetRoom = 0x1p29;
  const Encoding input = encoding_of(graph.input(node, 0));
  const Encoding output = encoding_of(graph.output(node));
  const ShortFactors factors(input, encoding_of(graph.input(node, 1)), output);
  const double scale_for_one = double{output.scale()} / input.scale();
  const Value weights = graph.input(node, 1);
  Encoding encoding = encoding_of(weights);

  // A channel of tiny weights gets larger steps, which are still far too fine to show in the output.
  const auto least =
      static_cast<float>(factors.least(static_cast<double>(output.highest()), kOffsetRoom) * scale_for_one);
  if (!std::isnormal(least) || !std::isfinite(least * static_cast<float>(kOffsetRoom))) return;
  for (float& scale : encoding.scales) scale = std::max(scale, least);
  const Tensor codes = encoding == weights.encoding ? *weights.constant : recoded(weights, encoding);

  std::vector<double> gains;
  for (float& scale : encoding.scales) {
    const double factor = scale / scale_for_one;
    const double gain = factors.factor_of(factors.nearest(factor)) / factor;
    // A factor past the largest stays as it is, and its layer keeps the 31-bit form.
    gains.push_back(std::abs(gain - 1) < 1.0 / ShortRescale::kLeastMantissa ? gain : 1);
    scale = static_cast<float>(scale * gains.back());
  }
  node.inputs[1] = graph.add_constant(weights.name, codes, encoding);
  if (!mean_sums.empty()) keep_means(graph, node, gains, mean_sums);
}

}  // namespace staffa
