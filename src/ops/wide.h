// The integer operators that only 16-bit codes need, and FixedLayerNorm. Each input and output may have
// either width. Their constants are attributes of the members' names.
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

// WideAdd broadcasts. Each operand's steps are scaled to 2^-shift of an output step.
struct WideAdd {
  static constexpr int kInputShift = 14;

  static WideAdd of(const Graph& graph, const Node& node);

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

  static WideLookup of(const Graph& graph, const Node& node);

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
  std::span<const uint16_t> knots;
  std::span<const Rescale> slopes;
  OutputCodes output;
};

// WideSoftmax takes 2 to the power of each code's scaled distance from the largest.
struct WideSoftmax {
  static constexpr int64_t kLongest = 1 << 16;
  static constexpr int kFactorBits = 8;
  // Chebyshev's for 2^(30 - x) from 0 to 1, highest power first. It is off by up to 3.5e-6 of that.
  static constexpr std::array<int32_t, 5> kPolynomial = {7339192, -57137150, 257086653, -744155626,
                                                         1073739719};

  static WideSoftmax of(const Graph& graph, const Node& node);

  int32_t exponential(int32_t distance) const {
    const int32_t exponent = multiply_q31(std::min(distance, furthest) << shift, multiplier);
    int32_t power = 0;
    for (const int32_t term : kPolynomial) power = multiply_q31(power, (exponent & 0xFFFF) << 15) + term;
    return power >> std::min(exponent >> 16, 31);
  }

  // `factor` is the numerator over the line's sum of exponentials, rounded down.
  int32_t code(int32_t exponential, int32_t factor) const {
    return output.code(rounded_shift(multiply_q31(exponential, factor), kFactorBits));
  }

  AxisSplit split;
  int32_t furthest;
  int32_t shift;
  int32_t multiplier;
  uint64_t numerator;
  OutputCodes output;
};

// FixedLayerNorm finds each line's mean and variance exactly. Times the length, both are integers.
struct FixedLayerNorm {
  static constexpr int64_t kLongest = 1 << 14;
  static constexpr int kNormalBits = 22;

  // A code's deviation is (code * length - centre) << shift, and `multiplier` normalises that.
  struct Line {
    int32_t centre;
    int32_t shift;
    int32_t multiplier;
  };

  static FixedLayerNorm of(const Graph& graph, const Node& node);

  Line line(uint64_t sum, uint64_t squares) const;

  int32_t code(const Line& line, int64_t place, int32_t input) const {
    const int32_t deviation = (input * static_cast<int32_t>(split.length) - line.centre) * (1 << line.shift);
    return output.code(
        (multiply_q31(multiply_q31(deviation, line.multiplier), scales[place]) + biases[place]) >> shift);
  }

  AxisSplit split;
  std::optional<int32_t> fixed_centre;  // An RMS norm has the zero point in place of the mean.
  uint64_t epsilon;
  std::span<const int32_t> scales;
  std::span<const int32_t> biases;
  int32_t shift;
  OutputCodes output;
};

// These two do one line, whose elements lie `split.inner` apart.
void run_line(const WideSoftmax& softmax, CodesIn input, CodesOut output);
void run_line(const FixedLayerNorm& norm, CodesIn input, CodesOut output);

}  // namespace staffa
