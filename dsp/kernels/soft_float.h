// IEEE 754's float32 in integer vector code, 32 numbers at a time.
#pragma once

#include "kernels/requantize.h"

namespace staffa::dsp {

constexpr int32_t kFractionBits = 23;
constexpr int32_t kExponentBias = 127;
constexpr int32_t kInfinityBits = 0x7F800000;
constexpr int32_t kNanBits = 0x7FC00000;

inline Vector words(int32_t value) { return Q6_V_vsplat_R(value); }
inline Vector halfwords(int32_t value) { return Q6_Vh_vsplat_R(value); }
inline Vector plus(Vector a, Vector b) { return Q6_Vw_vadd_VwVw(a, b); }
inline Vector minus(Vector a, Vector b) { return Q6_Vw_vsub_VwVw(a, b); }
inline Vector smaller(Vector a, Vector b) { return Q6_Vw_vmin_VwVw(a, b); }
inline Vector larger(Vector a, Vector b) { return Q6_Vw_vmax_VwVw(a, b); }
inline HVX_VectorPred is_above(Vector a, Vector b) { return Q6_Q_vcmp_gt_VwVw(a, b); }
inline HVX_VectorPred is_negative(Vector x) { return is_above(Q6_V_vzero(), x); }
// A vector shift reads only the low bits of its amount.
inline Vector shift_down(Vector x, Vector amount) { return Q6_Vw_vlsr_VwVw(x, smaller(amount, words(31))); }

inline Vector sign_of(Vector reals) { return Q6_V_vand_VV(reals, words(INT32_MIN)); }
// As integers, these have the order of the numbers, with NaN above infinity.
inline Vector magnitude_of(Vector reals) { return Q6_V_vand_VV(reals, words(INT32_MAX)); }

// These two negate the integers where `reals` are negative.
inline Vector with_signs(Vector magnitudes, Vector reals) {
  return Q6_V_vmux_QVV(is_negative(reals), minus(Q6_V_vzero(), magnitudes), magnitudes);
}
inline Vector with_half_signs(Vector magnitudes, Vector reals) {
  return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VhVh(Q6_V_vzero(), reals), Q6_Vh_vsub_VhVh(Q6_V_vzero(), magnitudes),
                       magnitudes);
}

// A magnitude as mantissa * 2^(exponent - 157). The mantissa of a normal number has bit 30 set.
struct Parts {
  static constexpr int32_t kTopBit = 30;

  static Parts of(Vector magnitudes) {
    constexpr int32_t kLeadingBit = 1 << kFractionBits;
    const Vector low = smaller(
        magnitudes, Q6_V_vor_VV(Q6_V_vand_VV(magnitudes, words(kLeadingBit - 1)), words(kLeadingBit)));
    // There is one shifter, which this code keeps busy, so it multiplies.
    return {Q6_Vw_vmpyi_VwRub(low, static_cast<int32_t>(0x80808080)),
            larger(Q6_Vuw_vlsr_VuwR(magnitudes, kFractionBits), words(1))};
  }
  Parts normalized() const {
    const Vector amount = Q6_Vw_vnormamt_Vw(mantissa);
    return {Q6_Vw_vasl_VwVw(mantissa, amount), minus(exponent, amount)};
  }

  Vector mantissa;
  Vector exponent;
};

// Rounds half to even, into subnormal numbers and infinity too. The mantissa is not negative.
[[gnu::always_inline]] inline Vector to_magnitude(const Parts& given) {
  constexpr int32_t kSpareBits = Parts::kTopBit - kFractionBits;
  const auto [mantissa, exponent] = given.normalized();
  const Vector stored = larger(exponent, words(1));
  const Vector below = minus(stored, exponent);
  const Vector drop = smaller(plus(below, words(kSpareBits)), words(31));
  const Vector is_odd = Q6_V_vand_VV(Q6_Vw_vlsr_VwVw(mantissa, drop), words(1));
  const Vector under_half = Q6_Vw_vlsr_VwVw(words(INT32_MAX), minus(words(32), drop));
  const Vector rounded = Q6_Vw_vlsr_VwVw(plus(plus(mantissa, under_half), is_odd), drop);
  const Vector bits = Q6_Vw_vaslacc_VwVwR(rounded, minus(stored, words(1)), kFractionBits);
  const HVX_VectorPred is_zero =
      Q6_Q_vcmp_eqor_QVwVw(is_above(below, words(31 - kSpareBits)), given.mantissa, Q6_V_vzero());
  return Q6_V_vmux_QVV(is_zero, Q6_V_vzero(),
                       Q6_V_vmux_QVV(is_above(exponent, words(254)), words(kInfinityBits), bits));
}

// sum * 2^(exponent - 157). It is shorter than `to_magnitude`: ties round away from zero, and what would be
// subnormal is zero.
[[gnu::always_inline]] inline Vector to_float(Vector sum, Vector exponent) {
  const auto [mantissa, own] = Parts{Q6_Vw_vabs_Vw_sat(sum), exponent}.normalized();
  const Vector bits = Q6_Vw_vaslacc_VwVwR(Q6_Vuw_vlsr_VuwR(plus(mantissa, words(64)), 7),
                                          minus(own, words(1)), kFractionBits);
  const HVX_VectorPred is_zero = Q6_Q_vcmp_eqor_QVwVw(is_above(words(1), own), sum, Q6_V_vzero());
  return Q6_V_vand_QnV(is_zero, Q6_V_vor_VV(sign_of(sum), Q6_V_vmux_QVV(is_above(own, words(254)),
                                                                        words(kInfinityBits), bits)));
}

// Sets the lowest bit where `lost` is not zero, so that a tie is told from what lies just above it.
inline Vector with_sticky_bit(Vector kept, Vector lost) {
  return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(lost, Q6_V_vzero()), kept, Q6_V_vor_VV(kept, words(1)));
}

[[gnu::always_inline]] inline Vector add_floats(Vector a, Vector b) {
  const Vector large = larger(magnitude_of(a), magnitude_of(b));
  const Vector small = smaller(magnitude_of(a), magnitude_of(b));
  const HVX_VectorPred subtracts = is_negative(Q6_V_vxor_VV(a, b));
  const Parts first = Parts::of(large);
  const Parts second = Parts::of(small);
  // One bit lower, so that the sum has room.
  const Vector distance = smaller(plus(minus(first.exponent, second.exponent), words(1)), words(31));
  const Vector aligned = Q6_Vw_vlsr_VwVw(second.mantissa, distance);
  const Vector term = with_sticky_bit(aligned, minus(second.mantissa, Q6_Vw_vasl_VwVw(aligned, distance)));
  const Vector base = Q6_Vuw_vlsr_VuwR(first.mantissa, 1);
  const Vector sum = to_magnitude(
      {Q6_V_vmux_QVV(subtracts, minus(base, term), plus(base, term)), plus(first.exponent, words(1))});

  const HVX_VectorPred are_equal = Q6_Q_vcmp_eq_VwVw(large, small);
  const Vector special = Q6_V_vmux_QVV(Q6_Q_and_QQ(subtracts, are_equal), words(kNanBits), large);
  const Vector signed_one =
      Q6_V_vmux_QVV(are_equal, Q6_V_vand_VV(a, b), Q6_V_vmux_QVV(is_above(magnitude_of(a), small), a, b));
  return Q6_V_vor_VV(sign_of(signed_one), Q6_V_vmux_QVV(is_above(words(kInfinityBits), large), sum, special));
}

[[gnu::always_inline]] inline Vector multiply_floats(Vector a, Vector b) {
  const Parts first = Parts::of(magnitude_of(a)).normalized();
  const Parts second = Parts::of(magnitude_of(b)).normalized();
  const VectorPair whole =
      Q6_W_vmpyoacc_WVwVh(Q6_W_vmpye_VwVuh(first.mantissa, second.mantissa), first.mantissa, second.mantissa);
  const Vector product =
      to_magnitude({with_sticky_bit(Q6_V_hi_W(whole), Q6_V_lo_W(whole)),
                    plus(plus(first.exponent, second.exponent), words(2 - kExponentBias))});

  const Vector large = larger(magnitude_of(a), magnitude_of(b));
  const HVX_VectorPred has_zero = Q6_Q_vcmp_eq_VwVw(smaller(magnitude_of(a), magnitude_of(b)), Q6_V_vzero());
  return Q6_V_vor_VV(sign_of(Q6_V_vxor_VV(a, b)),
                     Q6_V_vmux_QVV(is_above(words(kInfinityBits), large), product,
                                   Q6_V_vmux_QVV(has_zero, words(kNanBits), large)));
}

// The first `count` numbers at `from`, and then zeros.
inline Vector load_reals(const uint8_t* from, uint32_t count) {
  if (count >= kWordLanes) return load(from);
  return count == 0 ? Q6_V_vzero() : Q6_V_vand_QV(first_bytes(count * sizeof(float)), load(from));
}

// Stores up to two vectors. `bytes` is not 0.
[[gnu::always_inline]] inline void store_two(uint8_t* to, Vector first, Vector second, uint32_t bytes) {
  if (bytes >= 2 * kVectorBytes) {
    store(to, first);
    return store(to + kVectorBytes, second);
  }
  store_first(to, first, bytes);
  if (bytes > kVectorBytes) store_first(to + kVectorBytes, second, bytes - kVectorBytes);
}

// Combines each lane with the `kLanes - 1` after it.
template <uint32_t kLanes>
Vector fold_lanes(Vector x, Vector (*combine)(Vector, Vector)) {
#pragma unroll
  for (uint32_t bytes = sizeof(float); bytes < kLanes * sizeof(float); bytes *= 2) {
    x = combine(x, Q6_V_vror_VR(x, static_cast<int32_t>(bytes)));
  }
  return x;
}

}  // namespace staffa::dsp
