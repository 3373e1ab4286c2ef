// From what a tensor held to its encoding.
#pragma once

#include "passes/fixed_point_rules.h"
#include "quantize/statistics.h"

namespace staffa {

struct RangeSearch {
  Range limits;         // What the tensor can hold on any data.
  RealFunction reader;  // The function that alone reads it, or else the identity.
};

// For 8 bits. Other data reaches further than calibration's, so some share of the values is taken to be
// larger. Gives the range whose codes then least disturb the reader's results.
Range least_error_range(const Histogram& histogram, const RangeSearch& search);
// For 16 bits, which have steps to spare: `headroom` times what was `seen`, less any end where the reader is
// flat.
Range generous_range(const Range& seen, float headroom, const RangeSearch& search);
// For 8 bits, where clipping is to be rare: a fifth more than was `seen`. It holds `least_error`, is at most
// twice that, and keeps within `generous`.
Range roomy_range(const Range& seen, const Range& least_error, const Range& generous);
// Leaves out that share of the values at each end.
Range percentile_range(const Histogram& histogram, double share);

// Unsigned, and widened to hold zero.
Encoding encoding_for(const Range& range, int bits, double least_scale = 0);
// SNPE's TF8 and TF16 rule.
Encoding tf_encoding_for(const Range& range, int bits);

}  // namespace staffa
