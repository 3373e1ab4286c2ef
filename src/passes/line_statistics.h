// Finds the values that are a mean, a variance or a deviation of another value, however they are spelt.
#pragma once

#include "passes/known_sizes.h"
#include "passes/matcher.h"

namespace staffa {

// One figure for each line of a tensor, where a line runs over the axes from `first_axis` to `last_axis`.
struct LineStatistic {
  enum Kind : uint8_t {
    kSum,
    kMean,
    kSquaredMean,
    kVariance,  // Written as mean(x^2) - mean(x)^2.
    kSpread,    // (A variance or a mean square + epsilon) ^ power.
  };

  Kind kind = kMean;
  ValueId of = kNoValue;
  int64_t first_axis = -1;
  int64_t last_axis = -1;
  bool keeps_axes = true;  // Only then does it broadcast against its own lines.

  // A spread is one of these two, or both: the variance of x is the mean square of x - mean(x).
  ValueId mean_square_of = kNoValue;
  ValueId variance_of = kNoValue;
  double epsilon = 0;
  double power = 1;
};

class LineStatistics {
 public:
  LineStatistics(const Graph& graph, const Matcher& matcher, KnownSizes& sizes);

  const std::optional<LineStatistic>& operator[](ValueId id) const { return statistics_[id]; }

  // Whether `id` is the mean of `x`, over the lines that `lines` has.
  bool is_mean(ValueId id, ValueId x, const LineStatistic& lines) const;
  // The x of x - mean(x), or kNoValue.
  ValueId uncentered(ValueId id, const LineStatistic& lines) const;

 private:
  using Found = std::optional<LineStatistic>;

  Found derive(const Node& node) const;
  Found reduction(const Node& node) const;
  Found with_axes_restored(const Node& node, LineStatistic statistic) const;
  Found variance(const Node& node) const;
  Found with_number(const Node& node, size_t side, LineStatistic statistic) const;
  Found spread(LineStatistic statistic, double epsilon) const;

  bool has_same_lines(const LineStatistic& a, const LineStatistic& b) const;
  std::optional<Shape> kept_shape(const LineStatistic& statistic) const;
  std::optional<int64_t> line_length(const LineStatistic& statistic) const;
  ValueId unsquared(ValueId id) const;

  const Graph& graph_;
  const Matcher& matcher_;
  KnownSizes& sizes_;
  std::vector<Found> statistics_;
};

}  // namespace staffa
