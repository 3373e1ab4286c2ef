// Clip(x, min?, max?), whose limits are inputs or attributes, and Where(yes, no, condition), which
// broadcasts. On codes: FixedAdd and FixedMul, which broadcast, and Lookup, which maps each code through its
// "table" of 256. FixedMul multiplies the steps from the two zero points, and has a table "rescale" of one
// entry.
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

// A code is (a * a_multiplier + b * b_multiplier + offset) >> shift, within the output's limits. The
// multipliers have 15 bits; the offset holds the three zero points and the rounding.
struct FixedAdd {
  static FixedAdd of(const Graph& graph, const Node& node);

  uint8_t operator()(int32_t a, int32_t b) const {
    return static_cast<uint8_t>(
        std::clamp((a * a_multiplier + b * b_multiplier + offset) >> shift, low, high));
  }

  int32_t a_multiplier;
  int32_t b_multiplier;
  int32_t offset;
  int32_t shift;
  int32_t low;
  int32_t high;
};

// The product of the steps from the two zero points, rescaled by the table "rescale". With a second entry
// there it is PRelu: positive steps of `a` are rescaled by that, and not multiplied.
struct FixedMul {
  static FixedMul of(const Graph& graph, const Node& node);

  uint8_t operator()(int32_t a, int32_t b) const {
    const int32_t steps = a - a_zero_point;
    return output(positive && steps > 0 ? (*positive)(steps) : rescale(steps * (b - b_zero_point)));
  }

  int32_t a_zero_point;
  int32_t b_zero_point;
  Rescale rescale;
  std::optional<Rescale> positive;
  OutputCodes output;
};

}  // namespace staffa
