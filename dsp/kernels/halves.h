// IEEE 754's float16 in integer vector code, and products of its rows with those of float32. Both sides are
// rounded to 16-bit codes, with an exponent for each row.
#pragma once

#include "kernels/soft_float.h"

namespace staffa::dsp {

constexpr int32_t kHalfFractionBits = 10;
constexpr int32_t kHalfInfinityBits = 0x7C00;
constexpr int32_t kSpecialHalfExponent = 31;

// A half's magnitude as mantissa * 2^(exponent - 29), in halfwords. That of a normal number has bit 14 set.
struct HalfParts {
  static constexpr int32_t kBias = 29;

  static Vector magnitude_of(Vector given) { return Q6_V_vand_VV(given, halfwords(INT16_MAX)); }
  static Vector exponent_of(Vector magnitudes) {
    return Q6_Vh_vmax_VhVh(Q6_Vuh_vlsr_VuhR(magnitudes, kHalfFractionBits), halfwords(1));
  }
  static HalfParts of(Vector given) {
    constexpr int32_t kLeadingBit = 1 << kHalfFractionBits;
    const Vector magnitudes = magnitude_of(given);
    const Vector low = Q6_Vh_vmin_VhVh(
        magnitudes, Q6_V_vor_VV(Q6_V_vand_VV(given, halfwords(kLeadingBit - 1)), halfwords(kLeadingBit)));
    return {Q6_Vh_vmpyi_VhRb(low, 0x10101010), exponent_of(magnitudes)};
  }

  Vector mantissa;
  Vector exponent;
};

// The numbers in units of 2^(exponent - 29), rounded towards zero. None has a larger exponent.
[[gnu::always_inline]] inline Vector halves_as_codes(Vector given, Vector exponent) {
  const HalfParts parts = HalfParts::of(given);
  const Vector amount = Q6_Vh_vmin_VhVh(Q6_Vh_vsub_VhVh(exponent, parts.exponent), halfwords(15));
  return with_half_signs(Q6_Vh_vlsr_VhVh(parts.mantissa, amount), given);
}

// Rows that may lie anywhere.
using RowPointers = const uint8_t* const*;

// What to read in place of a row that is left out. It is as long as any.
const uint8_t* row_of_zeros();

// The 64 numbers of each of 32 rows of `length` that start at the number `first`.
class Slab {
 public:
  Slab(RowPointers rows, uint32_t first, uint32_t length)
      : rows_(rows),
        offset_(first * 2),
        kept_(Q6_V_vand_QR(first_bytes(least((length - first) * 2, kVectorBytes)), -1)) {}

  Vector operator[](uint32_t row) const { return Q6_V_vand_VV(load(rows_[row] + offset_), kept_); }

 private:
  RowPointers rows_;
  uint32_t offset_;
  Vector kept_;
};

// Turns 32 rows into `key_tile_vectors`. The first has each row's exponent in its word, and each later one
// has two codes of each row. `spare` has 32 vectors.
void make_key_tile(RowPointers rows, uint32_t length, Vector* tile, Vector* spare);

// Rounds rows of float32, times factor * 2^-31, to codes whose magnitudes add up to about 2^16 at most in any
// slab of 64. Every word of a row's vector in `exponents`, which lie `pitch` apart, is such that its
// `tile_products` count in 2^(exponent - 157) of a key's codes. It is kSpoiltExponent for a row that is not
// finite.
constexpr int32_t kSpoiltExponent = 1 << 20;
void round_rows(RowPointers rows, uint32_t count, uint32_t length, int32_t factor, Vector* codes,
                Vector* exponents, uint32_t pitch);

// The products of the 32 vectors from `tile` on with 64 codes.
[[gnu::always_inline]] inline Vector slab_products(const Vector* tile, const uint64_t* codes) {
  Vector sums = Q6_V_vzero();
#pragma unroll
  for (uint32_t i = 0; i < kWordLanes / 2; ++i) {
    sums = Q6_Vw_vdmpyacc_VwVhRh_sat(sums, tile[2 * i], static_cast<int32_t>(codes[i]));
    sums = Q6_Vw_vdmpyacc_VwVhRh_sat(sums, tile[2 * i + 1], static_cast<int32_t>(codes[i] >> 32));
  }
  return sums;
}

// Each slab's products fill a word, so they lose this many bits before they are added.
constexpr int32_t slab_drop(uint32_t slabs) { return static_cast<int32_t>(least(slabs - 1, 2)); }

// The product of a rounded row with each row of a key tile.
[[gnu::always_inline]] inline Vector tile_products(const Vector* tile, const Vector* codes, uint32_t slabs) {
  Vector sums = Q6_V_vzero();
  const int32_t drop = slab_drop(slabs);
  __builtin_assume(slabs > 0);
#pragma nounroll
  for (++tile; slabs > 0; --slabs, tile += kWordLanes, ++codes)
    sums = Q6_Vw_vasracc_VwVwR(sums, slab_products(tile, reinterpret_cast<const uint64_t*>(codes)), drop);
  return sums;
}

// The first row of the matrix that serves one of `batch` times `heads`.
inline const uint8_t* matrix_for(const Worker& worker, const HalfRows& rows, uint32_t in_batch,
                                 uint32_t batch, uint32_t head, uint32_t heads) {
  return worker.at(rows.start) + in_batch / (batch / rows.batch) * rows.batch_stride +
         head / (heads / rows.heads) * rows.head_stride;
}

// Asks for up to `count` rows from `first` on.
inline void fetch_rows(const uint8_t* matrix, const HalfRows& rows, uint32_t first, uint32_t count) {
  if (first < rows.count && count > 0 && rows.row_stride <= UINT16_MAX) {
    fetch_box(matrix + first * rows.row_stride, rows.row_stride, least(rows.length, HalfRows::kLongest) * 2,
              least(count, rows.count - first));
  }
}

}  // namespace staffa::dsp
