#include "backends/cpu/requantizer.h"

#include "backends/cpu/folds.h"
#include "base/arithmetic.h"

namespace staffa::cpu {
namespace {

double factor_of(Rescale rescale) {
  return rescale.multiplier / power_of_two(31 - std::max(rescale.shift, 0));
}

// Float32 must hold the factor, and every sum short of those that saturate the output.
bool is_exact_in_float(Rescale rescale, OutputCodes codes) {
  const double factor = factor_of(rescale);
  const double largest_sum = rescale.shift > 0 ? Rescale::kShiftedLimit : 0x1p24;
  return static_cast<float>(factor) == factor &&
         factor * largest_sum > (codes.is_wide ? UINT16_MAX : UINT8_MAX);
}

}  // namespace

Requantizer::Requantizer(const Microkernels& kernels, std::span<const int32_t> places, int32_t drop,
                         std::span<const int32_t> bias, std::span<const Rescale> rescale, OutputCodes codes)
    : kernels_(&kernels),
      places_(places.begin(), places.end()),
      drop_(drop),
      channels_(std::ssize(rescale)),
      fold_(fold_pixels(channels_)),
      multipliers_(fold_table(channels_, [&](int64_t c) { return rescale[c].multiplier; })),
      shifts_(fold_table(channels_, [&](int64_t c) { return rescale[c].shift; })),
      stage_{.drop = std::max(drop - places.back(), 0),
             .shifts_left =
                 std::ranges::max(shifts_) > 0 || std::ranges::max(multipliers_) > INT32_MAX - (1 << 17),
             .shifts_right = std::ranges::min(shifts_) < 0,
             .codes = codes} {
  if (!bias.empty() || stage_.drop > 0)
    bias_ = fold_table(channels_, [&](int64_t c) { return bias.empty() ? 0 : bias[c]; });
  if (std::ranges::all_of(rescale, [&](Rescale own) { return is_exact_in_float(own, codes); }))
    factors_ = fold_table(channels_, [&](int64_t c) { return static_cast<float>(factor_of(rescale[c])); });
}

int64_t Requantizer::term_bytes(int64_t elements) {
  return round_up((elements + kSpareChannels) * 4, AlignedBuffer::kAlignment);
}

// The running total counts in units of the last term's place, until that reaches `drop`. From then on it may
// wrap, since no more bits are lost.
bool Requantizer::can_join(std::span<const int32_t> places, int32_t drop, std::span<const int64_t> bounds) {
  int64_t total = 0;
  for (size_t term = 0; term < places.size() && places[term] < drop; ++term) {
    total = (total >> (places[term] - places[term > 0 ? term - 1 : 0])) + bounds[term];
    if (total > INT32_MAX) return false;
  }
  return true;
}

OutputStage Requantizer::stage() const {
  OutputStage stage = stage_;
  stage.bias = bias_.empty() ? nullptr : bias_.data();
  stage.multipliers = multipliers_.data();
  stage.shifts = shifts_.data();
  stage.factors = factors_.empty() ? nullptr : factors_.data();
  return stage;
}

void Requantizer::operator()(std::byte* sums, int64_t rows, int64_t first_channel, int64_t channels,
                             RowsOut output) const {
  for (int64_t term = 1; term < std::ssize(places_); ++term) {
    const int32_t unit = std::min(places_[term], drop_);
    kernels_->join_sums(reinterpret_cast<int32_t*>(sums),
                        reinterpret_cast<const int32_t*>(sums + term * term_bytes(rows * channels)),
                        rows * channels, unit - std::min(places_[term - 1], drop_), places_[term] - unit);
  }
  const OutputStage tables = stage();
  const auto requantize = [&](int64_t first, int64_t count, int64_t pixels) {
    kernels_->requantize({{sums + first * channels * 4, pixels * channels * 4},
                          count,
                          first_channel,
                          pixels * channels,
                          {output.from_row(first).data, pixels * output.pitch}},
                         tables);
  };
  const bool is_dense = channels == channels_ && output.pitch == channels * (stage_.codes.is_wide ? 2 : 1);
  // A vector's tables are loaded once for all rows, so folding pays only where it fills vectors.
  is_dense&& channels % kSpareChannels != 0
      ? for_each_fold(rows, std::min(fold_, kSpareChannels / std::gcd(channels, kSpareChannels)), requantize)
      : requantize(0, rows, 1);
}

}  // namespace staffa::cpu
