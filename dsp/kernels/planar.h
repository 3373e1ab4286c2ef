// What the kernels for planar tensors share.
#pragma once

#include "kernels/tiles.h"
#include "kernels/wide.h"

namespace staffa::dsp {

// Asks for `bytes` of each of `count` planes.
inline void fetch_planes(const PlanarCodes& codes, const uint8_t* start, uint32_t bytes, uint32_t count) {
  if (!is_cached(codes.start)) return;
  if ((codes.plane_bytes | count) <= UINT16_MAX) return fetch_box(start, codes.plane_bytes, bytes, count);
  // A box cannot span such planes.
#pragma nounroll
  for (; count > 0; --count, start += codes.plane_bytes) {
#pragma nounroll
    for (uint32_t at = 0; at < bytes; at += kVectorBytes) fetch_to_l1(start + at);
  }
}

// Turns one channel's sums into codes. Lane l of sum j is of pixel kSums * l + j. The codes come in order, as
// a Vector, or as Halves if they fill two. Those that fill less are repeated.
template <uint32_t kSums, bool kWideInput, bool kWide, bool kQuick>
class PlanarFinisher {
 public:
  explicit PlanarFinisher(const OutputCodes& codes)
      : zero_point_(Q6_V_vsplat_R(codes.zero_point)),
        low_(code_in_every_lane(codes.low, kWide)),
        high_(code_in_every_lane(codes.high, kWide)) {}

  [[gnu::always_inline]] auto operator()(const Vector (&sums)[kSums], const PlanarTerms& terms) const {
    const auto halves = [&](uint32_t even, uint32_t odd) { return to_halves(sums[even], sums[odd], terms); };
    if constexpr (kSums == 4 && kWide) {
      return Halves::of(Q6_W_vshuff_VVR(limit(halves(2, 3)), limit(halves(0, 1)), -4));
    } else if constexpr (kSums == 4) {
      return limit(Q6_Vub_vsat_VhVh(halves(1, 3), halves(0, 2)));
    } else {
      Vector own = halves(0, kSums - 1);
      if constexpr (kSums == 1) own = Q6_Vh_vpacke_VwVw(own, own);
      return limit(kWide ? own : Q6_Vub_vpack_VhVh_sat(own, own));
    }
  }

 private:
  [[gnu::always_inline]] Vector to_halves(Vector even, Vector odd, const PlanarTerms& terms) const {
    if constexpr (kQuick && !kWideInput && !kWide) {
      return Q6_Vh_vmpy_VhRh_s1_rnd_sat(Q6_Vh_vasr_VwVwR_sat(odd, even, terms.shift), terms.multiplier);
    }
    const Vector multiplier = Q6_V_vsplat_R(terms.multiplier);
    const auto codes = [&](Vector sum) {
      if constexpr (!kQuick)
        return Q6_Vw_vadd_VwVw_sat(rescale(sum, multiplier, Q6_V_vsplat_R(terms.shift)), zero_point_);
      sum = Q6_Vw_vasl_VwR(sum, terms.shift);
      return kWide ? Q6_Vw_vmpyo_VwVh_s1_rnd_sat(sum, multiplier) : multiply_q31(sum, multiplier);
    };
    return kWide ? Q6_Vuh_vasr_VwVwR_sat(codes(odd), codes(even), 0)
                 : Q6_Vh_vsat_VwVw(codes(odd), codes(even));
  }

  Vector limit(Vector codes) const {
    return kWide ? Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, low_), high_)
                 : Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(codes, low_), high_);
  }

  Vector zero_point_;
  Vector low_;
  Vector high_;
};

// The same place in each of four planes. In a short group, the last plane stands for those that it lacks.
template <typename Byte>
struct FourPlanes {
  FourPlanes(Byte* first, uint32_t plane_bytes, uint32_t planes) {
#pragma unroll
    for (uint32_t c = 0; c < kChannelsTogether; ++c) at[c] = first + least(c, planes - 1) * plane_bytes;
  }

  Byte* at[kChannelsTogether];
};

}  // namespace staffa::dsp
