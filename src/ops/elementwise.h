// Add(a, b) and Mul(a, b), which broadcast, and Clip(x, min?, max?), whose limits are inputs or attributes.
// On codes: FixedAdd, and Lookup, which maps each code through its "table" of 256.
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

std::vector<Operator> elementwise_operators();

}  // namespace staffa
