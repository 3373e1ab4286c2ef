#include "passes/short_rescale.h"

#include <cmath>

#include "base/arithmetic.h"

namespace staffa {
namespace {

// One channel's exact result, in codes of the output: `(sum + bias) * factor + zero point`.
struct ExactChannel {
  double factor;
  double bias;
  int64_t least_sum;  // These two bound the sum of steps times steps, over every input.
  int64_t most_sum;
  int64_t zero_term;  // The sum of codes times steps, less that one.
  // These two are over the low bytes of the weights, where the input's low bytes are not multiplied by them.
  int64_t low_sum;
  int64_t low_squares;
};

ExactChannel exact_channel(const WeightCodes& weights, int64_t channel, int64_t depth, const Encoding& input,
                           double sum_scale, double real_bias, const Encoding& output) {
  int64_t positive = 0;
  int64_t negative = 0;
  int64_t low_sum = 0;
  int64_t low_squares = 0;
  for (int64_t k = channel * depth; k < (channel + 1) * depth; ++k) {
    const int32_t steps = weights.steps(channel, k);
    positive += std::max(steps, 0);
    negative += std::min(steps, 0);
    const int64_t low = input.is_wide() && weights.planes() == 2 ? weights.plane_steps(0, channel, k) : 0;
    low_sum += low;
    low_squares += low * low;
  }
  const int64_t zero_term = input.zero_point() * (positive + negative);
  return {sum_scale / output.scale(),
          real_bias / sum_scale,
          negative * input.highest() - zero_term,
          positive * input.highest() - zero_term,
          zero_term,
          low_sum,
          low_squares};
}

// In steps of the output, and apart from the last rounding. `drift` comes from the 11 bits of the factor, and
// `noise` from the bits that the sum and the offset lose. A stored model's bytes depend on these limits.
bool is_accurate(double drift, double noise, const Encoding& output) {
  return output.is_wide() ? drift <= 1.0 / 16 && noise <= 32 : drift + noise < 0.5;
}

std::optional<ShortRescale> short_channel(const ExactChannel& exact, const ShortFactors& factors,
                                          const Encoding& output) {
  const auto unit = static_cast<double>(factors.offset_unit());
  const auto least_sum = static_cast<double>(exact.least_sum);
  const auto most_sum = static_cast<double>(exact.most_sum);
  const auto highest = static_cast<double>(output.highest());
  // Both forms agree at the sum that comes nearest to a real zero, as most results are small.
  const double anchor = std::clamp(-exact.bias, least_sum, most_sum);
  const double code = std::clamp((anchor + exact.bias) * exact.factor + output.zero_point(), 0.0, highest);
  constexpr double kMostCentring = 0x1p20;
  const double room = INT32_MAX - kMostCentring - (most_sum - least_sum) / unit;
  if (!(room > 0 && std::isfinite(code))) return std::nullopt;

  // A channel without weights is a constant, and any factor that is fine enough will do.
  const double wanted = least_sum == most_sum ? factors.least(highest, room / 16) : exact.factor;
  ShortRescale rescale = factors.nearest(std::max(wanted, factors.least(code, room)));
  const double factor = factors.factor_of(rescale);
  const int32_t shift = rescale.as_rescale(unit > 1, output.is_wide()).shift;
  if (shift > Rescale::kMaxShift) return std::nullopt;

  // Dropped bits only ever lower the sum, so half of the most that they can be worth is added back.
  const double centring = (power_of_two(std::max(-shift, 0)) * unit - 1) / 2;
  // So is the mean of the products that are left out. They differ from it by 3.5 standard deviations at most,
  // as good as always.
  const double left_out = 127.5 * static_cast<double>(exact.low_sum);
  const double spread = 255 * std::sqrt(static_cast<double>(exact.low_squares));
  const double offset =
      (code / factor - anchor - static_cast<double>(exact.zero_term) + centring + left_out) / unit;
  rescale.offset = static_cast<int32_t>(round_to_int(offset));
  // Past this distance from the anchor there is no sum, or the output saturates.
  const double distance = std::max(std::min(most_sum - anchor, (highest - code) / exact.factor),
                                   std::min(anchor - least_sum, code / exact.factor));
  const double drift = std::abs(factor - exact.factor) * distance;
  const double noise = factor * (centring + spread + std::abs(rescale.offset - offset) * unit);
  return is_accurate(drift, noise, output) ? std::optional(rescale) : std::nullopt;
}

}  // namespace

bool has_signed_low_bytes(const Encoding& weights) {
  return weights.bits == 16 && std::ranges::all_of(weights.zero_points, [](int32_t zero_point) {
           return (zero_point & 0xFF) == kWideWeightsZeroPoint;
         });
}

ShortFactors::ShortFactors(const Encoding& input, const Encoding& weights, const Encoding& output)
    : offset_unit_(int64_t{input.is_wide() ? 256 : 1} * (weights.is_wide() ? 256 : 1)) {
  const Rescale least =
      ShortRescale{0, ShortRescale::kLeastMantissa, 0}.as_rescale(offset_unit_ > 1, output.is_wide());
  lowest_bit_ = least.multiplier / power_of_two(31 - least.shift) /
                static_cast<double>(ShortRescale::kLeastMantissa * offset_unit_);
}

ShortRescale ShortFactors::nearest(double factor) const {
  constexpr int32_t kLeast = ShortRescale::kLeastMantissa;
  const auto mantissa = [&](int32_t exponent) {
    return round_to_int(factor / lowest_bit_ / power_of_two(exponent));
  };
  int32_t exponent = 0;
  while (exponent < ShortRescale::kMostExponent && mantissa(exponent) >= 2 * kLeast) ++exponent;
  return {0, static_cast<int32_t>(std::clamp<int64_t>(mantissa(exponent), kLeast, 2 * kLeast - 1)), exponent};
}

double ShortFactors::factor_of(const ShortRescale& rescale) const {
  return rescale.mantissa * lowest_bit_ * power_of_two(rescale.exponent);
}

double ShortFactors::least(double output_steps, double room) const {
  // The nearest factor may be a little smaller.
  constexpr double kMargin = 1 + 1.0 / ShortRescale::kLeastMantissa;
  return std::max(kMargin * output_steps / room / static_cast<double>(offset_unit_),
                  ShortRescale::kLeastMantissa * lowest_bit_);
}

void shorten_rescale(const Graph& graph, const Node& node, std::span<const double> real_bias,
                     FixedConvParameters& parameters) {
  const Encoding& input = encoding_of(graph.input(node, 0));
  const Encoding& scales = encoding_of(graph.input(node, 1));
  const Encoding& output = encoding_of(graph.output(node));
  if (scales.is_wide() && !has_signed_low_bytes(scales)) return;
  const ShortFactors factors(input, scales, output);
  const WeightCodes weights(graph.input(node, 1));
  const ConvShape shape = ConvShape::of(graph, node);
  FixedConvParameters made{static_cast<const ConvParameters&>(parameters)};
  made.drop = (input.is_wide() ? 8 : 0) + (scales.is_wide() ? 8 : 0);
  for (int64_t c = 0; c < shape.outputs; ++c) {
    const double sum_scale = double{input.scale()} * scales.scales[scales.per_tensor() ? 0 : c];
    const ExactChannel exact =
        exact_channel(weights, c, shape.depth(), input, sum_scale, real_bias[c], output);
    const std::optional<ShortRescale> rescale = short_channel(exact, factors, output);
    if (!rescale) return;
    made.short_rescale.push_back(*rescale);
    made.rescale.push_back(rescale->as_rescale(made.drop > 0, output.is_wide()));
    const int64_t zero_term = exact.zero_term - input.zero_point() % 256 * exact.low_sum;
    made.bias.push_back(static_cast<int32_t>(rescale->offset + (zero_term >> made.drop)));
    if (made.drop > 0) made.low_bias.push_back(static_cast<int32_t>(zero_term >> (made.drop - 8) & 0xFF));
  }
  parameters = std::move(made);
}

}  // namespace staffa
