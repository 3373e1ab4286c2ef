// Rounds short rows of float32 to 16-bit codes, for their products with halves.
#include "kernels/halves.h"

namespace staffa::dsp {
namespace {

template <uint32_t kSlabs>
struct RoundedRow {
  // `kept` has the numbers of the last slab that belong to the row.
  [[gnu::always_inline]] static RoundedRow of(const uint8_t* reals, VectorPair kept, Vector factor) {
    constexpr uint32_t kVectors = 2 * kSlabs;
    // A slab's sum of magnitudes fits once each has lost this many bits.
    constexpr int32_t kSumDrop = 9;
    Vector given[kVectors];
#pragma unroll
    for (uint32_t i = 0; i < kVectors; ++i) given[i] = load(reals + i * kVectorBytes);
    given[kVectors - 2] = Q6_V_vand_VV(given[kVectors - 2], Q6_V_lo_W(kept));
    given[kVectors - 1] = Q6_V_vand_VV(given[kVectors - 1], Q6_V_hi_W(kept));
    Vector tops = magnitude_of(given[0]);
#pragma unroll
    for (uint32_t i = 1; i < kVectors; ++i) tops = larger(tops, magnitude_of(given[i]));
    const Vector exponent = Parts::of(fold_lanes<kWordLanes>(tops, larger)).exponent;

    Vector fixed[kVectors];
#pragma unroll
    for (uint32_t i = 0; i < kVectors; ++i) {
      const Parts parts = Parts::of(magnitude_of(given[i]));
      fixed[i] = shift_down(multiply_q31(parts.mantissa, factor), minus(exponent, parts.exponent));
    }
    Vector total = Q6_V_vzero();
#pragma unroll
    for (uint32_t i = 0; i < kVectors; i += 2) {
      const Vector own = fold_lanes<kWordLanes>(
          Q6_Vw_vasracc_VwVwR(Q6_Vw_vasr_VwR(fixed[i], kSumDrop), fixed[i + 1], kSumDrop), plus);
      total = i == 0 ? own : larger(total, own);
    }
    const Vector drop = larger(minus(words(31 + kSumDrop - 16), Q6_Vw_vnormamt_Vw(total)), words(16));
    const auto rounded = [&](uint32_t i) {
      return with_signs(Q6_Vw_vavg_VwVw_rnd(Q6_Vw_vlsr_VwVw(fixed[i], minus(drop, words(1))), Q6_V_vzero()),
                        given[i]);
    };
    RoundedRow row;
#pragma unroll
    for (uint32_t i = 0; i < kSlabs; ++i)
      row.codes[i] = Q6_Vh_vpack_VwVw_sat(rounded(2 * i + 1), rounded(2 * i));
    row.exponent = Q6_V_vmux_QVV(is_above(exponent, words(254)), words(kSpoiltExponent),
                                 plus(exponent, plus(drop, words(slab_drop(kSlabs)))));
    return row;
  }

  Vector codes[kSlabs];
  Vector exponent;
};

// One row's steps each wait for the last, so it takes several to fill the packets. The last turn may repeat
// some.
template <uint32_t kSlabs, uint32_t kTogether>
[[gnu::noinline]] void round_each(RowPointers rows, uint32_t count, uint32_t length, int32_t factor,
                                  Vector* codes, Vector* exponents, uint32_t pitch) {
  const VectorPair kept =
      Q6_Ww_vunpack_Vh(Q6_V_vand_QR(first_bytes(2 * (length - (kSlabs - 1) * kHalfLanes)), -1));
#pragma nounroll
  for (uint32_t next = 0; next < count; next += kTogether) {
    const uint32_t first = least(next, count - kTogether);
    RoundedRow<kSlabs> made[kTogether];
#pragma unroll
    for (uint32_t i = 0; i < kTogether; ++i)
      made[i] = RoundedRow<kSlabs>::of(rows[first + i], kept, words(factor));
#pragma unroll
    for (uint32_t i = 0; i < kTogether; ++i) {
      exponents[(first + i) * pitch] = made[i].exponent;
#pragma unroll
      for (uint32_t slab = 0; slab < kSlabs; ++slab) codes[(first + i) * kSlabs + slab] = made[i].codes[slab];
    }
  }
}

}  // namespace

void round_rows(RowPointers rows, uint32_t count, uint32_t length, int32_t factor, Vector* codes,
                Vector* exponents, uint32_t pitch) {
  const uint32_t slabs = chunks_for(length);
  auto* kernel = slabs == 3 ? round_each<3, 1> : round_each<4, 1>;
  if (slabs == 1) kernel = count >= 3 ? round_each<1, 3> : round_each<1, 1>;
  if (slabs == 2) kernel = count >= 2 ? round_each<2, 2> : round_each<2, 1>;
  kernel(rows, count, length, factor, codes, exponents, pitch);
}

}  // namespace staffa::dsp
