// What calibration keeps of a tensor's values.
#pragma once

#include <algorithm>
#include <limits>
#include <map>

#include "graph/graph.h"
#include "runtime/binding.h"

namespace staffa {

struct Range {
  // It leaves out the values at or below `masked_level`.
  static Range of(std::span<const float> values, std::optional<float> masked_level = {});

  bool is_empty() const { return low > high; }
  void include(const Range& other);
  // Zero must have a code, so that padding is exact.
  Range with_zero() const { return {std::min(low, 0.0F), std::max(high, 0.0F)}; }
  double width() const { return double{high} - low; }

  float low = std::numeric_limits<float>::infinity();
  float high = -std::numeric_limits<float>::infinity();
  bool is_finite = true;
};

struct ChannelExtent {
  Range range;
  int64_t non_zeros = 0;
  int64_t positives = 0;
};

struct Extent {
  // Gives the range of this sample alone. One that `is_held_out` counts only in `range_of_all`.
  Range include(const TensorView& view, bool is_held_out);

  std::optional<float> masked_level;
  int channel_axis = 0;  // 1 or -1 to keep each channel's range too.
  Range range;
  Range range_of_all;
  std::vector<ChannelExtent> channels;
  double samples = 0;
  int64_t elements = 0;  // Over all of them.
  double squares = 0;
  Shape shape;  // In the last.
};
using Extents = std::map<ValueId, Extent>;

// How much an error in each channel counts. Empty when all count alike.
struct Importance {
  int channel_axis = 1;
  std::vector<double> channels;
};

// It leaves out zeros, which lose nothing.
class Histogram {
 public:
  static constexpr int64_t kBins = 2048;

  // With `gains`, it counts each channel's values times its gain.
  Histogram(const Range& range, Importance importance, Floats gains = {})
      : range_(range.with_zero()),
        importance_(std::move(importance)),
        gains_(std::move(gains)),
        counts_(kBins) {}

  void add(const TensorView& view);

  const Range& range() const { return range_; }
  double count(int64_t bin) const { return counts_[bin]; }
  double total() const { return static_cast<double>(total_); }
  // Where a bin starts; it may be a fraction, or kBins.
  double value_at(double bin) const { return range_.low + range_.width() * bin / kBins; }

 private:
  Range range_;
  Importance importance_;
  Floats gains_;
  std::vector<double> counts_;
  int64_t total_ = 0;  // With the zeros.
};
using Histograms = std::map<ValueId, Histogram>;

}  // namespace staffa
