// Three operators on 16-bit codes: two forms of a function, and a factor for each channel. Each struct
// is its operator's parameters.
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

// Curve is flat below `first`, follows a polynomial in each of 32 segments up to `last`, and rises in a
// straight line from there. Every step fits in a vector's 16-bit lanes. For an 8-bit output it computes 8
// more bits, and drops them.
struct Curve {
  static constexpr int32_t kSegments = 32;
  static constexpr int32_t kMiddle = 1 << 15;

  // The value is kMiddle + base + (terms[0] + terms[1] * t + ...) / 2^fraction_bits, for t from -1 to 1. With
  // an 8-bit output, there are no fraction bits, and the last term is zero.
  struct Segment {
    int16_t base;
    std::array<int16_t, 4> terms;
  };

  int32_t operator()(int32_t code) const {
    const int32_t position = (std::clamp(code, first, last) - first) * stretch;
    const Segment& segment = segments[rounded_shift(position, 16)];
    const int32_t t = static_cast<int16_t>(position);
    int32_t sum = segment.terms[3];
    for (int power = 2; power >= 0; --power) sum = rounded_shift(sum * t, 15) + segment.terms[power];
    const int32_t on_curve = std::clamp(kMiddle + segment.base + (sum >> fraction_bits), 0, UINT16_MAX);
    const int64_t rise = (int64_t{std::max(code - last, 0)} * slope + (1 << slope_bits >> 1)) >> slope_bits;
    const auto value = static_cast<int32_t>(std::min<int64_t>(on_curve + rise, UINT16_MAX));
    return std::clamp(output.is_wide ? value : value >> 8, output.low, output.high);
  }

  int32_t first;
  int32_t last;
  int32_t stretch;  // A code's share of a segment, times 2^16.
  std::array<Segment, kSegments> segments;
  int32_t fraction_bits;
  int32_t slope;
  int32_t slope_bits;
  OutputCodes output;
};

// WholeLookup has an entry in its table for each of the 65,536 codes.
struct WholeLookup {
  static constexpr int32_t kEntries = 1 << 16;

  int32_t operator()(int32_t code) const { return table[code]; }

  std::vector<uint16_t> table;
};

// ScaleChannels multiplies by a constant that varies along the last axis, and gives 8-bit codes.
struct ScaleChannels {
  // A channel's shift is from `least_shift`, which is at most 15, to this much more.
  static constexpr int32_t kShiftSpread = 7;

  // The offset holds both zero points and the rounding.
  struct Factor {
    int32_t multiplier;
    int32_t offset;
    int32_t shift;
  };

  // Does the channels of one position.
  void operator()(const uint16_t* input, uint8_t* codes) const {
    const OutputCodes limits = output;
    std::ranges::transform(
        factors, std::span(input, factors.size()), codes, [&](const Factor& factor, int32_t code) {
          return static_cast<uint8_t>(std::clamp((code * factor.multiplier + factor.offset) >> factor.shift,
                                                 limits.low, limits.high));
        });
  }

  std::vector<Factor> factors;
  int32_t least_shift;
  OutputCodes output;
};

}  // namespace staffa
