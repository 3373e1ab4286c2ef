// From what a tensor held to its encoding.
#pragma once

#include "passes/fixed_point_rules.h"
#include "quantize/statistics.h"

namespace staffa {

// Other data reaches further than calibration's, so some share of the values is taken to be larger, within
// `limits`. Gives the range whose codes then least disturb `reader` of the values.
struct RangeSearch {
  int bits;

  Range limits;
  RealFunction reader;
};
Range least_error_range(const Histogram& histogram, const RangeSearch& search);
// Leaves out that share of the values at each end.
Range percentile_range(const Histogram& histogram, double share);

// Unsigned, and widened to hold zero.
Encoding encoding_for(const Range& range, int bits, double least_scale = 0);
// SNPE's TF8 and TF16 rule.
Encoding tf_encoding_for(const Range& range, int bits);

}  // namespace staffa
