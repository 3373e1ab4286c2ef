// From 32-bit sums to output codes, exactly as `src/ops/fixed_point.h` defines it.
#pragma once

#include "kernels/hvx.h"

namespace staffa::dsp {

inline Vector as_vector(const int32_t (&lanes)[kWordLanes]) {
  return *reinterpret_cast<const Vector*>(lanes);
}

// (sums * multipliers + 2^30) >> 31.
inline Vector multiply_q31(Vector sums, Vector multipliers) {
  return Q6_Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift(Q6_Vw_vmpye_VwVuh(sums, multipliers), sums, multipliers);
}

// Here and elsewhere, `vasl` shifts right where its count is negative.
inline Vector rescale(Vector sums, Vector multipliers, Vector shifts) {
  const Vector limited =
      Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(sums, Q6_V_vsplat_R(-kShiftedLimit)), Q6_V_vsplat_R(kShiftedLimit));
  const HVX_VectorPred shifted = Q6_Q_vcmp_gt_VwVw(shifts, Q6_V_vzero());
  return multiply_q31(Q6_Vw_vasl_VwVw(Q6_V_vmux_QVV(shifted, limited, sums), shifts), multipliers);
}

// Saturating to 16 bits first changes nothing: such a value is far outside any code.
class CodePacker {
 public:
  explicit CodePacker(const OutputCodes& codes)
      : zero_point_(Q6_Vh_vsplat_R(codes.zero_point)),
        low_(Q6_Vb_vsplat_R(codes.low)),
        high_(Q6_Vb_vsplat_R(codes.high)) {}

  // Lane l of `steps[j]` becomes byte 32j + l.
  Vector in_order(const Vector (&steps)[4]) const { return finish(to_halves(steps)); }

  // The same in two parts, for a loop that puts other work in between.
  struct Halves {
    Vector first;
    Vector second;
  };
  static Halves to_halves(const Vector (&steps)[4]) {
    return {Q6_Vh_vpack_VwVw_sat(steps[1], steps[0]), Q6_Vh_vpack_VwVw_sat(steps[3], steps[2])};
  }
  Vector finish(const Halves& halves) const {
    return limit(Q6_Vub_vpack_VhVh_sat(centre(halves.second), centre(halves.first)));
  }

  // The same where the zero point is 0.
  Vector finish_codes(const Halves& codes) const {
    return limit(Q6_Vub_vpack_VhVh_sat(codes.second, codes.first));
  }

  // Lane l of `steps[j]` becomes byte 4l + j.
  Vector interleaved(const Vector (&steps)[4]) const {
    return limit(Q6_Vub_vsat_VhVh(centre(Q6_Vh_vsat_VwVw(steps[3], steps[1])),
                                  centre(Q6_Vh_vsat_VwVw(steps[2], steps[0]))));
  }

 private:
  Vector centre(Vector halves) const { return Q6_Vh_vadd_VhVh_sat(halves, zero_point_); }
  Vector limit(Vector codes) const { return Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(codes, low_), high_); }

  Vector zero_point_;
  Vector low_;
  Vector high_;
};

// The short rescale from 8 bits to 8, for four vectors of sums. No shift is to the left. A shifted sum that
// passes 16 bits saturates the output anyway, so one multiply of halves serves two vectors.
class ShortRescaler {
 public:
  ShortRescaler(const ChannelVectors& c0, const ChannelVectors& c1, const ChannelVectors& c2,
                const ChannelVectors& c3)
      : shifts_{as_vector(c0.shift), as_vector(c1.shift), as_vector(c2.shift), as_vector(c3.shift)},
        multipliers_{Q6_Vh_vpacko_VwVw(as_vector(c1.multiplier), as_vector(c0.multiplier)),
                     Q6_Vh_vpacko_VwVw(as_vector(c3.multiplier), as_vector(c2.multiplier))} {}

  CodePacker::Halves operator()(const Vector (&sums)[4]) const {
    const auto shifted = [&](uint32_t j) { return Q6_Vw_vasl_VwVw(sums[j], shifts_[j]); };
    const CodePacker::Halves halves = CodePacker::to_halves({shifted(0), shifted(1), shifted(2), shifted(3)});
    return {Q6_Vh_vmpy_VhVh_s1_rnd_sat(halves.first, multipliers_.first),
            Q6_Vh_vmpy_VhVh_s1_rnd_sat(halves.second, multipliers_.second)};
  }

 private:
  Vector shifts_[4];
  CodePacker::Halves multipliers_;
};

// A 32-bit sum for each of 128 byte lanes. Byte 4l + j has lane l of word vector j.
class LaneSums {
 public:
  LaneSums(Vector w0, Vector w1, Vector w2, Vector w3)
      : even_(Q6_W_vcombine_VV(w2, w0)), odd_(Q6_W_vcombine_VV(w3, w1)) {}
  explicit LaneSums(Vector start) : LaneSums(start, start, start, start) {}

  // Adds codes times 16-bit factors: one for each even and each odd byte, or one for all.
  void add(Vector codes, Vector even_factors, Vector odd_factors) {
    const VectorPair halves = Q6_Wuh_vzxt_Vub(codes);
    even_ = Q6_Ww_vmpyacc_WwVhVh(even_, Q6_V_lo_W(halves), even_factors);
    odd_ = Q6_Ww_vmpyacc_WwVhVh(odd_, Q6_V_hi_W(halves), odd_factors);
  }
  void add(Vector codes, int32_t factor) {
    const VectorPair halves = Q6_Wuh_vzxt_Vub(codes);
    const int32_t both_halves = Q6_R_combine_RlRl(factor, factor);
    even_ = Q6_Ww_vmpyacc_WwVhRh(even_, Q6_V_lo_W(halves), both_halves);
    odd_ = Q6_Ww_vmpyacc_WwVhRh(odd_, Q6_V_hi_W(halves), both_halves);
  }

  // `to_steps(sums, j)` scales word vector j.
  template <typename ToSteps>
  Vector codes(const CodePacker& packer, const ToSteps& to_steps) const {
    return packer.interleaved({to_steps(Q6_V_lo_W(even_), 0), to_steps(Q6_V_lo_W(odd_), 1),
                               to_steps(Q6_V_hi_W(even_), 2), to_steps(Q6_V_hi_W(odd_), 3)});
  }

  Vector codes(const CodePacker& packer, const Rescale& factor) const {
    const Vector multiplier = Q6_V_vsplat_R(factor.multiplier);
    if (factor.shift == 0) {
      return codes(packer, [&](Vector sums, int) { return multiply_q31(sums, multiplier); });
    }
    const Vector shift = Q6_V_vsplat_R(factor.shift);
    return codes(packer, [&](Vector sums, int) { return rescale(sums, multiplier, shift); });
  }

 private:
  VectorPair even_;
  VectorPair odd_;
};

}  // namespace staffa::dsp
