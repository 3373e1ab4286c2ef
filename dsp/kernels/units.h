// Between a block of 32 codes and words in a kernel's own unit, as `src/ops/saturating.h` defines it.
#pragma once

#include "kernels/wide.h"

namespace staffa::dsp {

inline Vector raised(Vector words, int32_t shift) {
  const int32_t limit = SaturatingFactor::kLimit >> (shift & 31);
  return Q6_Vw_vasl_VwR(Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(words, Q6_V_vsplat_R(-limit)), Q6_V_vsplat_R(limit)),
                        shift);
}

inline Vector times(Vector words, const SaturatingFactor& factor) {
  return raised(multiply_q31(words, Q6_V_vsplat_R(factor.multiplier)), factor.shift);
}

// The block that starts with code `at`.
inline Vector read_units(const Worker& worker, const Operand& input, uint32_t at,
                         const SaturatingFactor& factor) {
  const Vector codes = Q6_V_lo_W(Q6_Wuw_vunpack_Vuh((CodesIn::of(input, worker) + at).halves()));
  const Vector steps = Q6_Vw_vsub_VwVw(codes, Q6_V_vsplat_R(input.zero_point));
  return times(Q6_Vw_vasl_VwR(steps, SaturatingFactor::kCodeShift), factor);
}

// Writes the first `count` of them, or all if there are more.
inline void write_steps(const Worker& worker, const Operand& output, uint32_t at, Vector steps,
                        uint32_t count) {
  const Vector codes = Q6_Vw_vadd_VwVw(steps, Q6_V_vsplat_R(output.zero_point));
  count = least(count, kWordLanes);
  if (output.is_wide != 0)
    return store_prefix(worker.at(output.codes) + 2 * at, Q6_Vuh_vpack_VwVw_sat(codes, codes), 2 * count);
  const Vector halves = Q6_Vh_vpack_VwVw_sat(codes, codes);
  store_prefix(worker.at(output.codes) + at, Q6_Vub_vpack_VhVh_sat(halves, halves), count);
}

}  // namespace staffa::dsp
