// The integer arithmetic that every backend must reproduce exactly, and the conversions to and from it.
// `passes/lower_fixed_point` computes the constants; see docs/quantisation.md.
#pragma once

#include <algorithm>

#include "ops/operator.h"

namespace staffa {

// Multiplies by multiplier * 2^(shift - 31), rounding half up. `shift` is 0 for factors below one.
struct Rescale {
  static constexpr int kMaxShift = 9;
  // With a shift the factor is at least a half, so a sum this large saturates any output anyway.
  static constexpr int32_t kShiftedLimit = 1 << 20;

  int32_t multiplier;
  int32_t shift;

  int32_t operator()(int32_t sum) const {
    if (shift > 0) sum = std::clamp(sum, -kShiftedLimit, kShiftedLimit) * (1 << shift);
    return static_cast<int32_t>((int64_t{sum} * multiplier + (int64_t{1} << 30)) >> 31);
  }
};

// Turns a number of steps from zero into the output's code, within the fused activation's limits.
struct OutputCodes {
  int32_t zero_point;
  int32_t low;
  int32_t high;

  static OutputCodes of(const Graph& graph, const Node& node);

  uint8_t operator()(int32_t steps) const {
    return static_cast<uint8_t>(std::clamp(steps, low - zero_point, high - zero_point) + zero_point);
  }
};

// Fails on a value that has no encoding.
const Encoding& encoding_of(const Value& value);

// An array that lowering left in the node's attributes.
template <typename T>
std::span<const T> lowered_table(const Node& node, std::string_view name) {
  return node.attributes.get<Tensor>(name).elements<T>();
}

}  // namespace staffa
