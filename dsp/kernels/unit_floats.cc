// What a product of float32 rows and a packed matrix needs before and after the matrix unit. A vector of a
// paired tile has two rows, one in the low halfwords and one in the high, so these work on both at once.
#include "kernels/packed_codes.h"
#include "kernels/short_floats.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kPairsInTile = kUnitRows / 2;
// A row with the first exponent gives zeros, and one with the second NaN.
constexpr int32_t kZeroRow = -0x2000;
constexpr int32_t kSpoiltRow = 0x2000;

Vector halfword_pair(int32_t low, int32_t high) { return words(Q6_R_combine_RlRl(high, low)); }

// Calls `visit` with each 32 numbers of two rows. Zeros follow their end.
template <bool kAligned, typename Visit>
[[gnu::always_inline]] inline void for_each_block(const uint8_t* first, const uint8_t* second, uint32_t depth,
                                                  const Visit& visit) {
  const auto in_halves = [&](Vector a, Vector b) { visit(ShortFloats::of(a, b)); };
  const auto at = [](const uint8_t* place) {
    return kAligned ? *reinterpret_cast<const Vector*>(place) : load(place);
  };
#pragma nounroll
  for (uint32_t left = depth / kWordLanes; left > 0; --left, first += kVectorBytes, second += kVectorBytes)
    in_halves(at(first), at(second));
  if (const uint32_t rest = depth % kWordLanes; !kAligned && rest != 0)
    in_halves(load_reals(first, rest), load_reals(second, rest));
}

// The halvings after which a row's codes, and what rounding adds, are shorter than 2^15. Their squares add up
// to `squares` times 2^15.
int32_t halvings_for(uint32_t squares) {
  return (Q6_R_max_RR(17 - Q6_R_cl0_R(static_cast<int32_t>(squares + squares / 64)), 0) + 1) / 2;
}

template <bool kAligned>
[[gnu::noinline]] Vector round_pair(const uint8_t* __restrict first, const uint8_t* __restrict second,
                                    uint32_t depth, Vector* __restrict codes, uint32_t pitch) {
  // Below this, zeros would count: like subnormal numbers, they are given a leading bit.
  constexpr int32_t kLeastExponent = 16;
  Vector tops = Q6_V_vzero();
  for_each_block<kAligned>(first, second, depth,
                           [&](const ShortFloats& x) { tops = larger<true>(tops, x.without_signs()); });
  const Vector exponents = Q6_Vuh_vlsr_VuhR(fold_lanes<kWordLanes>(tops, larger<true>), 8);

  VectorPair squares = Q6_W_vzero();
  Vector* next = codes;
  for_each_block<kAligned>(first, second, depth, [&](const ShortFloats& x) {
    const Vector below = Q6_Vh_vsub_VhVh(exponents, x.exponents());
    const Vector magnitude = Q6_Vh_vlsr_VhVh(x.mantissas(), Q6_Vh_vmin_VhVh(below, halfwords(15)));
    squares = Q6_Ww_vaddacc_WwVhVh(squares, multiply_q15(magnitude, magnitude), halfwords(1));
    *next = with_half_signs(magnitude, x.high);
    next += pitch;
  });
  const VectorPair mixed = Q6_W_vshuff_VVR(Q6_V_hi_W(squares), Q6_V_lo_W(squares), -4);
  Vector sums = plus(Q6_V_lo_W(mixed), Q6_V_hi_W(mixed));
#pragma unroll
  for (int32_t bytes = 8; bytes < static_cast<int32_t>(kVectorBytes); bytes *= 2)
    sums = plus(sums, Q6_V_vror_VR(sums, bytes));

  const int32_t halvings[2] = {halvings_for(sums[0]), halvings_for(sums[1])};
  const auto factor_for = [](int32_t count) { return Q6_R_min_RR(0x8000 >> count, INT16_MAX); };
  const Vector factors = halfword_pair(factor_for(halvings[0]), factor_for(halvings[1]));
  Vector* __restrict to = codes;
#pragma nounroll
  for (uint32_t left = row_blocks_for(depth); left > 0; --left, to += pitch)
    *to = Q6_V_vxor_VV(multiply_q15(*to, factors), halfwords(0x8000));

  const Vector ordinary = Q6_Vh_vadd_VhVh(exponents, halfword_pair(halvings[0] - 1, halvings[1] - 1));
  return Q6_V_vmux_QVV(
      Q6_Q_vcmp_gt_VhVh(halfwords(kLeastExponent), exponents), halfwords(kZeroRow),
      Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VhVh(exponents, halfwords(255)), halfwords(kSpoiltRow), ordinary));
}

// The blocks of one tile of the weights, from any one on.
template <uint32_t kBits, bool kHasOffsets>
[[gnu::noinline]] void unpack_blocks(const Vector* __restrict block, Vector* __restrict to, uint32_t count,
                                     Vector gains) {
  const auto for_half = [](Vector both, uint32_t half) {
    return half == 0 ? Q6_Vh_vshuffe_VhVh(both, both) : Q6_Vh_vshuffo_VhVh(both, both);
  };
  const auto gained = [&](uint32_t index) { return multiply_q15(block[2 * kBits + index], gains); };
  __builtin_assume(count > 0);
#pragma nounroll
  for (; count > 0; --count, block += WeightFormat{kBits, kHasOffsets}.block_vectors()) {
    // The second has offsets, or the scales of a block's second half.
    const Vector terms[2] = {gained(0), kHasOffsets || kBits == 6 ? gained(1) : Q6_V_vzero()};
#pragma unroll
    for (uint32_t i = 0; i < 2 * kBlockSteps; ++i) {
      const uint32_t step = i / 2;
      const uint32_t half = i % 2;
      const Vector scales = for_half(terms[kBits == 6 ? step / 4 : 0], half);
      const auto scaled = [&](Vector codes) {
        const Vector product = multiply_q15(codes, scales);
        return kHasOffsets ? Q6_Vh_vadd_VhVh(product, for_half(terms[1], half)) : product;
      };
      const Vector codes = Q6_V_vxor_VV(code_bytes_at<kBits>(block, step, half), Q6_Vb_vsplat_R(0x80));
      to[half * kBlockSteps + step] = Q6_Vb_vasr_VhVhR_rnd_sat(
          scaled(Q6_V_vand_VV(codes, halfwords(0xFF00))), scaled(Q6_Vb_vshuffe_VbVb(codes, Q6_V_vzero())), 7);
    }
    to += 2 * kBlockSteps;
  }
}

// The codes have 2^15 added.
[[gnu::always_inline]] inline VectorPair to_floats(Vector stored, Vector exponents, Vector poison) {
  const Vector codes = Q6_V_vxor_VV(stored, halfwords(0x8000));
  return widen_shorts(Q6_Vh_vabs_Vh_sat(codes), exponents, codes, poison);
}

// Two rows. Without a second, `second` is the first again, and is overwritten by it.
template <bool kWhole>
[[gnu::noinline]] void widen_pair(const Vector* __restrict codes, uint32_t pitch,
                                  const UnitTerms* __restrict terms, Vector row_exponents, uint8_t* first,
                                  uint8_t* second, uint32_t bytes) {
  const Vector poison =
      Q6_V_vand_QV(Q6_Q_vcmp_eq_VhVh(row_exponents, halfwords(kSpoiltRow)), halfwords(kNanBits >> 16));
  __builtin_assume(bytes > 0);
#pragma nounroll
  for (uint32_t left = chunks_for(bytes / sizeof(float)); left > 0; --left, ++terms) {
    const Vector both = *reinterpret_cast<const Vector*>(terms->exponents);
    const VectorPair early =
        to_floats(codes[0], Q6_Vh_vadd_VhVh(Q6_Vh_vshuffe_VhVh(both, both), row_exponents), poison);
    const VectorPair late =
        to_floats(codes[pitch], Q6_Vh_vadd_VhVh(Q6_Vh_vshuffo_VhVh(both, both), row_exponents), poison);
    if constexpr (kWhole) {
      reinterpret_cast<Vector*>(second)[0] = Q6_V_hi_W(early);
      reinterpret_cast<Vector*>(second)[1] = Q6_V_hi_W(late);
      reinterpret_cast<Vector*>(first)[0] = Q6_V_lo_W(early);
      reinterpret_cast<Vector*>(first)[1] = Q6_V_lo_W(late);
    } else {
      store_two(second, Q6_V_hi_W(early), Q6_V_hi_W(late), bytes);
      store_two(first, Q6_V_lo_W(early), Q6_V_lo_W(late), bytes);
      bytes -= 2 * kVectorBytes;
    }
    codes += 2 * pitch;
    first += 2 * kVectorBytes;
    second += 2 * kVectorBytes;
  }
}

}  // namespace

void run(const MakeUnitRows& make, const Worker& worker) {
  const uint32_t row_bytes = make.depth * sizeof(float);
  const uint32_t pitch = unit_tiles_for(make.count) * kPairsInTile;
  const auto kernel = are_aligned(worker.at(make.input), row_bytes) ? round_pair<true> : round_pair<false>;
  const Share pairs = worker.share((make.count + 1) / 2);
  for (uint32_t pair = pairs.begin; pair < pairs.end; ++pair) {
    const uint8_t* first = worker.at(make.input) + 2 * pair * row_bytes;
    worker.at<Vector>(make.exponents)[pair] =
        kernel(first, first + (2 * pair + 1 < make.count ? row_bytes : 0), make.depth,
               worker.at<Vector>(make.tiles) + pair, pitch);
  }
}

void run(const UnpackWeights& unpack, const Worker& worker) {
  // A request stops the one before it, so each has the piece in hand as well as the next.
  constexpr uint32_t kPiece = 24;
  const auto kernel = with_format(
      unpack.format, []<uint32_t kBits, bool kHasOffsets> { return &unpack_blocks<kBits, kHasOffsets>; });
  const uint32_t blocks = unpack.blocks;
  const uint32_t block_vectors = unpack.format.block_vectors();
  const auto* terms = worker.at<const UnitTerms>(unpack.terms);
  const Share share = worker.share(unpack.tiles * blocks);
  for (uint32_t item = share.begin, tile = item / blocks; item < share.end;) {
    const uint32_t tile_end = (tile + 1) * blocks;
    const uint32_t count = least(least(tile_end, share.end) - item, kPiece);
    const Vector* from = worker.at<Vector>(unpack.weights) + tile + 1 + item * block_vectors;
    fetch(from, least(share.end - item, 2 * kPiece) * block_vectors * kVectorBytes);
    kernel(from, worker.at<Vector>(unpack.output) + item * 2 * kBlockSteps, count,
           *reinterpret_cast<const Vector*>(terms[tile].gains));
    item += count;
    if (item < tile_end) continue;
    constexpr uint32_t kTableVectors = sizeof(UnitTerms::tables) / kVectorBytes;
#pragma unroll
    for (uint32_t i = 0; i < kTableVectors; ++i) {
      worker.at<Vector>(unpack.tables)[tile * kTableVectors + i] =
          reinterpret_cast<const Vector*>(terms + tile)[i];
    }
    ++tile;
  }
}

void run(const MakeFloats& make, const Worker& worker) {
  const uint32_t pitch = unit_tiles_for(make.count) * kPairsInTile;
  const bool is_whole =
      make.columns % kHalfLanes == 0 && are_aligned(worker.at(make.output), make.output_pitch);
  const auto kernel = is_whole ? widen_pair<true> : widen_pair<false>;
  const Share pairs = worker.share((make.count + 1) / 2);
  for (uint32_t pair = pairs.begin; pair < pairs.end; ++pair) {
    uint8_t* first = worker.at(make.output) + 2 * pair * make.output_pitch;
    kernel(worker.at<Vector>(make.codes) + pair, pitch, worker.at<UnitTerms>(make.terms),
           worker.at<Vector>(make.exponents)[pair], first,
           first + (2 * pair + 1 < make.count ? make.output_pitch : 0), make.columns * sizeof(float));
  }
}

}  // namespace staffa::dsp
