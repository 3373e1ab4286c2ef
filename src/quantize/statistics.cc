#include "quantize/statistics.h"

#include <cmath>

#include "ops/operator.h"
#include "quantize/workshop.h"

namespace staffa {
namespace {

// Calls `visit(channel, values)` for each run of one channel's values.
void for_each_run(const TensorView& view, int channel_axis, const auto& visit) {
  const AxisSplit split = AxisSplit::around({view.shape.begin(), view.shape.end()},
                                            normalize_axis(channel_axis, view.shape.size()));
  for (int64_t outer = 0, at = 0; outer < split.outer; ++outer) {
    for (int64_t c = 0; c < split.length; ++c, at += split.inner)
      visit(c, floats_of(view).subspan(at, split.inner));
  }
}

}  // namespace

Range Range::of(std::span<const float> values, std::optional<float> masked_level) {
  Range range;
  bool has_nan = false;
  for (const float value : values) {
    if (masked_level && value <= *masked_level) continue;
    range.low = std::min(range.low, value);
    range.high = std::max(range.high, value);
    has_nan |= value != value;
  }
  range.is_finite = !has_nan && (range.is_empty() || std::isfinite(range.width()));
  return range;
}

void Range::include(const Range& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  is_finite = is_finite && other.is_finite;
}

Range Extent::include(const TensorView& view, bool is_held_out) {
  const std::span<const float> values = floats_of(view);
  const Range seen = Range::of(values, masked_level);
  range_of_all.include(seen);
  if (is_held_out) return seen;
  ++samples;
  elements += std::ssize(values);
  shape.assign(view.shape.begin(), view.shape.end());
  // A rough figure will do.
  constexpr size_t kStride = 7;
  for (size_t i = 0; i < values.size() && !masked_level; i += kStride)
    squares += kStride * double{values[i]} * values[i];
  range.include(seen);
  if (channel_axis == 0) return seen;
  channels.resize(view.shape[normalize_axis(channel_axis, view.shape.size())]);
  for_each_run(view, channel_axis, [&](int64_t c, std::span<const float> run) {
    channels[c].range.include(run.size() == 1 ? Range{run[0], run[0]} : Range::of(run));
    channels[c].non_zeros += std::ssize(run) - std::ranges::count(run, 0.0F);
    channels[c].positives += std::ranges::count_if(run, [](float value) { return value > 0; });
  });
  return seen;
}

void Histogram::add(const TensorView& view) {
  total_ += std::ssize(floats_of(view));
  const auto count = [&, low = double{range_.low}, bins_in_one = kBins / range_.width()](
                         std::span<const float> values, double weight, float gain) {
    for (const float value : values) {
      // A random operator may leave the range that it had before, and NaN fails both comparisons.
      const double bin = (value * gain - low) * bins_in_one;
      if (value != 0) counts_[bin > 0 ? (bin < kBins ? static_cast<int64_t>(bin) : kBins - 1) : 0] += weight;
    }
  };
  if (importance_.channels.empty()) return count(floats_of(view), 1, 1);
  for_each_run(view, importance_.channel_axis, [&](int64_t c, std::span<const float> run) {
    count(run, importance_.channels[c], gains_.empty() ? 1 : gains_[c]);
  });
}

}  // namespace staffa
