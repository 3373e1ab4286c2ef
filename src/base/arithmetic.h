// Checked integer arithmetic, and floating-point helpers that give the same bits on every machine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/error.h"

namespace staffa {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size is too large: ", a, " + ", b);
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size is too large: ", a, " x ", b);
  return product;
}

template <typename To, typename From>
To checked_cast(From value) {
  require(std::in_range<To>(value), "the value ", +value, " does not fit ", sizeof(To) * 8, " bits");
  return static_cast<To>(value);
}

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// Rounds half to even and saturates at +-2^51. NaN gives 0.
inline int64_t round_to_int(double x) {
  constexpr double kLimit = 0x1p51;
  constexpr double kShifter = 0x1.8p52;  // Adding it leaves no bit for a fraction.
  if (x != x) return 0;
  return static_cast<int64_t>((std::clamp(x, -kLimit, kLimit) + kShifter) - kShifter);
}

// What a search for the largest starts from.
template <typename T>
constexpr T least_value() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
}

constexpr double power_of_two(int exponent) { return static_cast<double>(int64_t{1} << exponent); }

}  // namespace staffa
