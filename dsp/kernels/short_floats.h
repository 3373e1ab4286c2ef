// Float32 to 15 significant bits, in halfwords, which does the work of two vectors at once. One has the low
// halfwords, and the other the high.
#pragma once

#include "kernels/soft_float.h"

namespace staffa::dsp {

// A magnitude is mantissa * 2^(exponent - 141). Zeros and subnormal numbers get a leading bit too.
struct ShortFloats {
  static ShortFloats of(Vector first, Vector second) {
    return {Q6_Vh_vshuffo_VhVh(second, first), Q6_Vh_vshuffe_VhVh(second, first)};
  }

  Vector without_signs() const { return Q6_Vh_vadd_VhVh(high, high); }
  Vector exponents() const { return Q6_Vuh_vlsr_VuhR(without_signs(), 8); }
  Vector mantissas() const {
    const Vector bits = Q6_Vh_vmpyiacc_VhVhRb(Q6_Vuh_vlsr_VuhR(low, 9), without_signs(), 0x40404040);
    return Q6_V_vor_VV(Q6_V_vand_VV(bits, halfwords(0x3FFF)), halfwords(0x4000));
  }

  Vector high;
  Vector low;
};

// magnitude * 2^(exponent - 140), with the top bit of `signs`. What would be subnormal is zero. Where
// `poison` has the high half of a NaN, so has the result.
[[gnu::always_inline]] inline VectorPair widen_shorts(Vector magnitudes, Vector exponents, Vector signs,
                                                      Vector poison) {
  const Vector amount = Q6_Vh_vnormamt_Vh(magnitudes);
  const Vector own = Q6_Vh_vsub_VhVh(exponents, amount);
  const HVX_VectorPred is_zero =
      Q6_Q_vcmp_eqor_QVhVh(Q6_Q_vcmp_gt_VhVh(Q6_V_vzero(), own), magnitudes, Q6_V_vzero());
  const Vector mantissa = Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VhVh(own, halfwords(253)), halfwords(0x4000),
                                        Q6_Vh_vasl_VhVh(magnitudes, amount));
  // The leading bit adds one to the exponent.
  const Vector field = Q6_Vh_vmin_VhVh(own, halfwords(254));
  const Vector bits =
      Q6_Vh_vmpyiacc_VhVhRb(Q6_Vuh_vlsr_VuhR(mantissa, 7), Q6_Vh_vadd_VhVh(field, field), 0x40404040);
  const Vector high = Q6_V_vmux_QVV(
      is_zero, poison, Q6_V_vor_VV(Q6_V_vor_VV(bits, poison), Q6_V_vand_VV(signs, halfwords(0x8000))));
  const Vector low = Q6_V_vand_QnV(is_zero, Q6_Vh_vasl_VhR(mantissa, 9));
  return Q6_W_vcombine_VV(Q6_Vh_vshuffo_VhVh(high, low), Q6_Vh_vshuffe_VhVh(high, low));
}

inline Vector multiply_q15(Vector a, Vector b) { return Q6_Vh_vmpy_VhVh_s1_rnd_sat(a, b); }

// 2^-x for x from 0 to 1, both in Q15. The cubic is right to about 1 / 10000.
[[gnu::always_inline]] inline Vector half_to_the_short(Vector fraction) {
  const auto step = [&](Vector sum, int32_t term) {
    return Q6_Vh_vadd_VhVh(multiply_q15(sum, fraction), halfwords(term));
  };
  return step(step(step(halfwords(-1278), 7539), -22643), 32766);
}

}  // namespace staffa::dsp
