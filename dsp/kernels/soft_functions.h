// Powers of two and reciprocals, in fixed point.
#pragma once

#include "kernels/soft_float.h"

namespace staffa::dsp {

consteval int32_t q30(double value) { return static_cast<int32_t>(value * (1 << 30)); }

constexpr int32_t kLog2E = q30(1.4426950408889634);

// As multiply_q31, at half the cost, but with only the high half of `b`.
inline Vector multiply_roughly(Vector a, Vector b) { return Q6_Vw_vmpyo_VwVh_s1_rnd_sat(a, b); }

consteval int32_t series_term(int degree) {
  double value = 0.7071067811865476;
  for (int i = 1; i <= degree; ++i) value *= 0.6931471805599453 / i;
  return q30(value);
}

// 2^-x in Q30, for x from 0 to 1 in Q31: Taylor's series around a half, to 3e-7.
[[gnu::always_inline]] inline Vector half_to_the(Vector fraction) {
  const Vector distance = minus(words(1 << 30), fraction);
  Vector sum = plus(multiply_roughly(words(series_term(6)), distance), words(series_term(5)));
  sum = plus(multiply_roughly(sum, distance), words(series_term(4)));
  sum = plus(multiply_roughly(sum, distance), words(series_term(3)));
  sum = plus(multiply_q31(sum, distance), words(series_term(2)));
  sum = plus(multiply_q31(sum, distance), words(series_term(1)));
  return plus(multiply_q31(sum, distance), words(series_term(0)));
}

// e^-|x| is `power`, in Q30, halved `halvings` times. A larger x counts as kLargest.
struct Decay {
  static constexpr int32_t kLargest = 0x42FFFFFF;  // Almost 128.

  [[gnu::always_inline]] static Decay of(Vector x) {
    constexpr int32_t kExponentOf64 = kExponentBias + 6;
    const Parts parts = Parts::of(smaller(magnitude_of(x), words(kLargest)));
    const Vector in_q24 = shift_down(parts.mantissa, minus(words(kExponentOf64), parts.exponent));
    const Vector in_q23 = multiply_q31(in_q24, words(kLog2E));
    return {half_to_the(magnitude_of(Q6_Vw_vasl_VwR(in_q23, 8))), Q6_Vuw_vlsr_VuwR(in_q23, 23)};
  }

  Vector power;
  Vector halvings;
};

// 1 / x in Q30, for x from 1 to 2 in Q29. A parabola gives it to 1 / 99, and each of Newton's steps squares
// the error.
[[gnu::always_inline]] inline Vector reciprocal_of(Vector x) {
  const Vector slope = minus(multiply_roughly(words(q30(128.0 / 99)), x), words(q30(144.0 / 99)));
  Vector inverse = Q6_Vw_vaslacc_VwVwR(words(q30(210.0 / 99 - 2) + INT32_MIN), multiply_roughly(slope, x), 2);
  const auto improve = [&](Vector product) {
    inverse = plus(inverse, multiply_roughly(Q6_Vw_vasl_VwR(minus(words(1 << 28), product), 3), inverse));
  };
  improve(multiply_roughly(x, inverse));
  improve(multiply_q31(x, inverse));
  return inverse;
}

// The DSP's scalar unit has floats, but neither roots nor division.
inline float reciprocal_root(float x) {
  constexpr int32_t kFirstGuess = 0x5F375A86;
  auto root = __builtin_bit_cast(float, kFirstGuess - (__builtin_bit_cast(int32_t, x) >> 1));
  for (int step = 0; step < 3; ++step) root += root * (0.5F - 0.5F * (x * root) * root);
  return root;
}

}  // namespace staffa::dsp
