// The integer operators that only 16-bit codes need and that work on single elements. Each input and output
// may have either width. Each struct is its operator's parameters.
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

// WideAdd broadcasts. Each operand's steps are scaled to 2^-shift of an output step.
struct WideAdd {
  static constexpr int kInputShift = 14;

  int32_t operator()(int32_t a, int32_t b) const {
    const int32_t sum = multiply_q31((a - a_zero_point) * (1 << kInputShift), a_multiplier) +
                        multiply_q31((b - b_zero_point) * (1 << kInputShift), b_multiplier);
    return output.code(rounded_shift(sum, shift));
  }

  int32_t a_zero_point;
  int32_t b_zero_point;
  int32_t a_multiplier;
  int32_t b_multiplier;
  int32_t shift;
  OutputCodes output;
};

// WideLookup follows straight lines between 256 knots, which lie 2^spacing codes apart from `first` on.
// Below `first` and above `last` it goes on with a slope. An 8-bit output's knots have 8 more bits.
struct WideLookup {
  static constexpr int32_t kKnots = 256;

  int32_t fraction_bits() const { return output.is_wide ? 0 : 8; }

  int32_t operator()(int32_t code) const {
    const int32_t inside = std::clamp(code, first, last);
    const int32_t index = (inside - first) >> spacing;
    const int32_t part = (inside - first) - (index << spacing);
    const int32_t between = rounded_shift(
        knots[index] * ((1 << spacing) - part) + knots[std::min(index + 1, kKnots - 1)] * part, spacing);
    const int32_t beyond = slopes[code > inside ? 1 : 0](code - inside);
    return std::clamp(rounded_shift(between + beyond, fraction_bits()), output.low, output.high);
  }

  int32_t first;
  int32_t last;
  int32_t spacing;
  std::array<uint16_t, kKnots> knots;
  std::array<Rescale, 2> slopes;
  OutputCodes output;
};

}  // namespace staffa
