// Hypot(a, b, c) is sqrt(a^2 + b^2 + c^2), where `a` and `b` broadcast and `c` is one constant number. It is
// the magnitude of a spectrum, whose squares alone would need twice the bits. FixedHypot(a, b) is its form on
// codes, of 8 bits or 16.
#pragma once

#include <cstdlib>
#include <utility>

#include "ops/saturating.h"

namespace staffa {

// The operator's parameters. It turns the point (a, b) onto the first axis, by CORDIC's shifts and sums.
struct FixedHypot {
  static constexpr int32_t kTurns = 10;
  static constexpr int32_t kFractionBits = 8;  // Below a step of the output.
  // By how much the turns lengthen a point: the product of sqrt(1 + 4^-turn).
  static constexpr double kGain = 1.646759211139822;

  static int32_t turned(int32_t x, int32_t y) {
    for (int32_t turn = 0; turn < kTurns; ++turn)
      y = std::abs(y - (std::exchange(x, x + (y >> turn)) >> turn));
    return x;
  }

  int32_t operator()(int32_t a, int32_t b) const {
    const int32_t length = turned(std::abs(inputs[0](a)), std::abs(inputs[1](b)));
    return output.code(rounded_shift(floor > 0 ? turned(length, floor) : length, kFractionBits));
  }

  std::array<CodesToUnits, 2> inputs;  // These and `floor` make up for the gains that are to come.
  int32_t floor;
  OutputCodes output;
};

}  // namespace staffa
