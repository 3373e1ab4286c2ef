// Rows of float32 times rows of halves.
#include "kernels/halves.h"

namespace staffa::dsp {
namespace {

// An unaligned load reads the vector after its own too.
alignas(kVectorBytes) constexpr uint8_t kZeros[2 * HalfRows::kLongest + kVectorBytes]{};

// Transposes 32 by 32 words. Gives the largest magnitude in each halfword of the result.
[[gnu::always_inline]] inline Vector transpose_slab(const Slab& slab, Vector* __restrict to,
                                                    Vector* __restrict spare, Vector tops) {
#pragma nounroll
  for (uint32_t row = 0; row < kWordLanes; row += 4)
    interleave_four<4>(slab[row], slab[row + 1], slab[row + 2], slab[row + 3], spare + row);
#pragma nounroll
  for (uint32_t part = 0; part < 4; ++part) {
    const Vector* from = spare + part;
    Vector upper[4];
    Vector lower[4];
    interleave_four<16>(from[0], from[4], from[8], from[12], upper);
    interleave_four<16>(from[16], from[20], from[24], from[28], lower);
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) {
      const VectorPair columns = Q6_W_vshuff_VVR(lower[i], upper[i], -64);
      tops = Q6_Vh_vmax_VhVh(tops, HalfParts::magnitude_of(*to++ = Q6_V_lo_W(columns)));
      tops = Q6_Vh_vmax_VhVh(tops, HalfParts::magnitude_of(*to++ = Q6_V_hi_W(columns)));
    }
  }
  return tops;
}

// Multiplies up to kBlockRows rows by one matrix. The sums of the pieces of a long row meet as floats.
void multiply_block(const HalfProduct& product, const Worker& worker, const uint8_t* matrix,
                    uint32_t first_row, uint32_t count) {
  const HalfRows& matrices = product.matrices;
  auto* const codes = worker.at<Vector>(product.scalars + worker.index * HalfProduct::kScalarBytes);
  auto* const tile = worker.at<Vector>(product.tiles + worker.index * HalfProduct::kTileBytes);
  Vector* const spare = tile + key_tile_vectors(HalfRows::kLongest);
  Vector* const exponents = spare + kWordLanes;
  for (uint32_t start = 0; start < matrices.length; start += HalfRows::kLongest) {
    const uint32_t length = least(matrices.length - start, HalfRows::kLongest);
    const uint32_t slabs = chunks_for(length);
    const uint8_t* reals[HalfProduct::kBlockRows];
    for (uint32_t row = 0; row < count; ++row)
      reals[row] = worker.at(product.input) + ((first_row + row) * matrices.length + start) * 4;
    round_rows(reals, count, length, INT32_MAX, codes, exponents, 1);
    for (uint32_t column = 0; column < matrices.count; column += kWordLanes) {
      const uint32_t columns = least(matrices.count - column, kWordLanes);
      const uint8_t* rows[kWordLanes];
      for (uint32_t i = 0; i < kWordLanes; ++i)
        rows[i] = i < columns ? matrix + (column + i) * matrices.row_stride + start * 2 : kZeros;
      if (matrices.length == length) fetch_rows(matrix, matrices, column, 2 * kWordLanes);
      make_key_tile(rows, length, tile, spare);
      for (uint32_t row = 0; row < count; ++row) {
        const Vector exponent = plus(exponents[row], minus(tile[0], words(HalfParts::kBias)));
        const HVX_VectorPred is_spoilt = Q6_Q_vcmp_eqor_QVwVw(
            Q6_Q_vcmp_eq_VwVw(tile[0], words(kSpecialHalfExponent)), exponents[row], words(kSpoiltExponent));
        Vector sums = Q6_V_vmux_QVV(is_spoilt, words(kNanBits),
                                    to_float(tile_products(tile, codes + row * slabs, slabs), exponent));
        uint8_t* output = worker.at(product.output) + ((first_row + row) * matrices.count + column) * 4;
        if (start > 0) sums = add_floats(sums, load(output));
        store_first(output, sums, columns * 4);
      }
    }
  }
}

}  // namespace

const uint8_t* row_of_zeros() { return kZeros; }

void make_key_tile(RowPointers rows, uint32_t length, Vector* tile, Vector* spare) {
  Vector tops = Q6_V_vzero();
  Vector* end = tile + 1;
  for (uint32_t first = 0; first < length; first += kHalfLanes, end += kWordLanes)
    tops = transpose_slab({rows, first, length}, end, spare, tops);
  const Vector exponents =
      HalfParts::exponent_of(Q6_Vh_vmax_VhVh(Q6_Vh_vshuffe_VhVh(tops, tops), Q6_Vh_vshuffo_VhVh(tops, tops)));
  tile[0] = Q6_Vuw_vlsr_VuwR(exponents, 16);
#pragma nounroll
  for (Vector* codes = tile + 1; codes != end; codes += 4) {
    Vector made[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) made[i] = halves_as_codes(codes[i], exponents);
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) codes[i] = made[i];
  }
}

void run(const HalfProduct& product, const Worker& worker) {
  const uint32_t blocks = (product.rows + HalfProduct::kBlockRows - 1) / HalfProduct::kBlockRows;
  const Share share = worker.share(product.batch * product.heads * blocks);
  for (uint32_t item = share.begin; item < share.end; ++item) {
    const uint32_t matrix = item / blocks;
    const uint32_t row = item % blocks * HalfProduct::kBlockRows;
    multiply_block(product, worker,
                   matrix_for(worker, product.matrices, matrix / product.heads, product.batch,
                              matrix % product.heads, product.heads),
                   matrix * product.rows + row, least(product.rows - row, HalfProduct::kBlockRows));
  }
}

}  // namespace staffa::dsp
