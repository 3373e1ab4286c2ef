#include "quantize/ranges.h"

#include <cfloat>
#include <cmath>

#include "base/arithmetic.h"

namespace staffa {
namespace {

constexpr int64_t kBins = Histogram::kBins;
constexpr double kStretch = 1.3;
// Clipping errs always to one side, and hits the strongest features.
constexpr double kClippingWeight = 2;

// The squared error of a range that runs from the start of one bin to the start of another.
class ErrorModel {
 public:
  ErrorModel(const Histogram& seen, const RangeSearch& search)
      : low_(std::max<double>(seen.range().low * kStretch, search.limits.low)),
        width_(std::min<double>(seen.range().high * kStretch, search.limits.high) - low_),
        at_edges_(kBins + 1),
        sums_(kBins + 1) {
    for (int64_t edge = 0; edge <= kBins; ++edge) at_edges_[edge] = search.reader(value_at(edge));
    const std::vector<double> counts = stretched(seen);
    for (int64_t bin = 0; bin < kBins; ++bin) {
      const double count = counts[bin];
      const double rise = at_edges_[bin + 1] - at_edges_[bin];
      const double middle = at_edges_[bin] + rise / 2;
      const Sums& before = sums_[bin];
      sums_[bin + 1] = {before.count + count, before.values + count * middle,
                        before.squares + count * middle * middle, before.rises + count * rise * rise};
    }
  }

  double operator()(int64_t first, int64_t end) const {
    const double step = static_cast<double>(end - first) / UINT8_MAX;
    return step * step / 12 * (sums_[end].rises - sums_[first].rises) +
           kClippingWeight * (clipped(0, first, first) + clipped(end, kBins, end));
  }

  float value_at(int64_t edge) const {
    return static_cast<float>(low_ + width_ * static_cast<double>(edge) / kBins);
  }
  int64_t bin_of(double value) const {
    return static_cast<int64_t>(std::clamp((value - low_) / width_ * kBins, 0.0, kBins - 1.0));
  }

 private:
  struct Sums {
    double count;
    double values;
    double squares;
    double rises;
  };

  std::vector<double> stretched(const Histogram& seen) const {
    constexpr int kLevels = 4;
    constexpr double kRarer = 0.2;
    std::vector<double> counts(kBins);
    for (int level = 0; level <= kLevels; ++level) {
      const double factor = 1 + (kStretch - 1) * level / kLevels;
      const double share = std::pow(kRarer, level);
      for (int64_t bin = 0; bin < kBins; ++bin)
        counts[bin_of(seen.value_at(static_cast<double>(bin) + 0.5) * factor)] += share * seen.count(bin);
    }
    return counts;
  }

  double clipped(int64_t first, int64_t end, int64_t edge) const {
    const double limit = at_edges_[edge];
    return sums_[end].squares - sums_[first].squares - 2 * limit * (sums_[end].values - sums_[first].values) +
           limit * limit * (sums_[end].count - sums_[first].count);
  }

  double low_;
  double width_;
  std::vector<double> at_edges_;
  std::vector<Sums> sums_;  // Of the bins before each.
};

Range between(const Histogram& histogram, int64_t first, int64_t end) {
  return {static_cast<float>(histogram.value_at(static_cast<double>(first))),
          static_cast<float>(histogram.value_at(static_cast<double>(end)))};
}

}  // namespace

Range least_error_range(const Histogram& histogram, const RangeSearch& search) {
  const ErrorModel error(histogram, search);
  int64_t first = 0;
  int64_t end = kBins;
  // A gain so small is within the model's own error, and not worth any clipping.
  double least = 0.98 * error(first, end);
  const auto attempt = [&](int64_t from, int64_t to) {
    if (from >= to || !(error(from, to) < least)) return;
    least = error(from, to);
    first = from;
    end = to;
  };
  for (int round = 0; round < 2; ++round) {
    for (int64_t bin = 0; bin <= error.bin_of(0); ++bin) attempt(bin, end);
    for (int64_t bin = kBins; bin > error.bin_of(0); --bin) attempt(first, bin);
  }
  return {error.value_at(first), error.value_at(end)};
}

Range generous_range(const Range& seen, float headroom, const RangeSearch& search) {
  const Range held = seen.with_zero();
  // A score that was always below zero may yet be well above it.
  const Range roomy{std::max({std::min(held.low * headroom, -held.high), search.limits.low, -FLT_MAX}),
                    std::min({std::max(held.high * headroom, -held.low), search.limits.high, FLT_MAX})};
  const auto at = [&](int64_t step) {
    return static_cast<float>(roomy.low + roomy.width() * static_cast<double>(step) / kBins);
  };
  Range results;
  for (const float x : {seen.low, seen.low / 2 + seen.high / 2, seen.high})
    results.include({search.reader(x), search.reader(x)});
  const double unnoticed = std::isfinite(results.width()) ? results.width() / power_of_two(18) : 0;
  const auto is_like = [&](int64_t step, int64_t end) {
    const float result = search.reader(at(step));
    return std::isnan(result) || std::abs(result - search.reader(at(end))) <= unnoticed;
  };
  int64_t first = 0;
  int64_t last = kBins;
  while (at(first + 1) <= 0 && first < kBins && is_like(first + 1, 0)) ++first;
  while (at(last - 1) >= 0 && last > first + 1 && is_like(last - 1, kBins)) --last;
  return {at(first), at(last)};
}

Range roomy_range(const Range& seen, const Range& least_error, const Range& generous) {
  constexpr float kHeadroom = 1.2F;
  Range roomy{std::max({kHeadroom * seen.low, 2 * least_error.low, generous.low}),
              std::min({kHeadroom * seen.high, 2 * least_error.high, generous.high})};
  roomy.include(least_error);
  return roomy;
}

Range percentile_range(const Histogram& histogram, double share) {
  int64_t first = 0;
  int64_t end = kBins;
  const double spare = share * histogram.total();
  for (double count = histogram.count(0); first + 1 < end && count <= spare;)
    count += histogram.count(++first);
  for (double count = histogram.count(end - 1); first + 1 < end && count <= spare;)
    count += histogram.count(--end - 1);
  return between(histogram, first, end);
}

Encoding encoding_for(const Range& range, int bits, double least_scale) {
  // This keeps the product of an activation's and a weight's scale a normal float.
  constexpr double kLeastScale = 1e-15;
  Encoding encoding{.bits = bits};
  const Range held = range.with_zero();
  // A tensor that was always zero gets the range 0 to 1.
  const double width = held.width() > 0 ? held.width() : 1;
  encoding.scales = {static_cast<float>(
      std::max({width / static_cast<double>(encoding.highest()), least_scale, kLeastScale}))};
  encoding.zero_points = {static_cast<int32_t>(
      std::clamp<int64_t>(round_to_int(-double{held.low} / encoding.scale()), 0, encoding.highest()))};
  return encoding;
}

Encoding tf_encoding_for(const Range& range, int bits) {
  constexpr double kLeastWidth = 0.01;
  Encoding encoding{.bits = bits};
  const auto steps = static_cast<double>(encoding.highest());
  const double least = range.is_empty() ? 0 : range.low;
  const double low = std::min(least, 0.0);
  const double high = std::max({double{range.high}, least + kLeastWidth, 0.0});
  encoding.scales = {static_cast<float>((high - low) / steps)};
  encoding.zero_points = {static_cast<int32_t>(std::round(-low / (high - low) * steps))};
  return encoding;
}

}  // namespace staffa
