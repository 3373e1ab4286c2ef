// Rounds rows of float32 to codes in blocks, exactly as `src/ops/packed_product.cc` does. It works on groups
// of four blocks, whose codes fill a vector.
#include "kernels/soft_float.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kGroup = kVectorBytes / kBlockLength;
constexpr int32_t kLeastExponent = 48;
constexpr int32_t kScaleBits = 6;
constexpr uint64_t kScaleBudget = 28672;

// 2^35 / m, for each m of kScaleBits bits.
constexpr struct Reciprocals {
  constexpr Reciprocals() {
    for (int32_t m = 32; m < 64; ++m) of[m - 32] = static_cast<int32_t>((int64_t{1} << 35) / m);
  }
  int32_t of[32]{};
} kReciprocals;

alignas(kVectorBytes) constexpr BlockTerms kFirstWords[kGroup] = {{-1}, {-1}, {-1}, {-1}};

int32_t bit_length(uint32_t x) { return 32 - Q6_R_cl0_R(static_cast<int32_t>(x)); }

struct Group {
  Vector reals[kGroup];
};

// Calls `visit(index, group)` along a row. Zeros follow its end.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_group(const uint8_t* row, uint32_t depth, const Visit& visit) {
  const uint32_t whole = depth / kVectorBytes;
  Group group;
#pragma nounroll
  for (uint32_t index = 0; index < whole; ++index, row += sizeof(Group)) {
#pragma unroll
    for (uint32_t b = 0; b < kGroup; ++b) group.reals[b] = load(row + b * kVectorBytes);
    visit(index, group);
  }
  const auto left = static_cast<int32_t>(depth % kVectorBytes);
  if (left == 0) return;
  // Where each number ends, in bytes.
  Vector ends = Q6_Vw_prefixsum_Q(Q6_Q_vsetq2_R(kVectorBytes));
#pragma unroll
  for (uint32_t b = 0; b < kGroup; ++b, ends = plus(ends, words(kVectorBytes)))
    group.reals[b] = Q6_V_vand_QnV(is_above(ends, words(left * 4)), load(row + b * kVectorBytes));
  visit(whole, group);
}

// Each block's largest magnitude, in the place of its BlockTerms' first word.
Vector tops_of(const Group& group) {
  const auto halve = [](Vector first, Vector second) {
    const VectorPair dealt = Q6_W_vdeal_VVR(second, first, -4);
    return larger(Q6_V_lo_W(dealt), Q6_V_hi_W(dealt));
  };
  const Vector* x = group.reals;
  return fold_lanes<8>(
      halve(halve(magnitude_of(x[0]), magnitude_of(x[1])), halve(magnitude_of(x[2]), magnitude_of(x[3]))),
      larger);
}

// Zeros and subnormal numbers get a leading bit too, and are still too small to count.
Vector mantissa_of(Vector reals) {
  return Q6_V_vor_VV(Q6_Vw_vasl_VwR(reals, 31 - kFractionBits), words(INT32_MIN));
}
Vector exponent_of(Vector reals) { return Q6_Vuw_vlsr_VuwR(magnitude_of(reals), kFractionBits); }

template <bool kWide>
void make_row(const uint8_t* input, const BlockRows& rows, uint8_t* output) {
  auto* const terms = reinterpret_cast<BlockTerms*>(output);
  auto* const term_vectors = reinterpret_cast<Vector*>(output);
  auto* const code_vectors = reinterpret_cast<Vector*>(output + rows.plane_bytes());
  const uint32_t groups = vectors_for(rows.depth);

  Vector tops = Q6_V_vzero();
  for_each_group(input, rows.depth, [&](uint32_t index, const Group& group) {
    tops = larger(tops, term_vectors[index] = tops_of(group));
  });
  const int32_t exponent =
      larger(exponent_of(fold_lanes<kWordLanes>(tops, larger)), words(kLeastExponent))[0];

  // The tops in fixed point, and their sum, in two halves.
  Vector high = Q6_V_vzero();
  Vector low = Q6_V_vzero();
  for (uint32_t index = 0; index < groups; ++index) {
    const Vector top = term_vectors[index];
    const Vector fixed = term_vectors[index] = shift_down(
        Q6_Vuw_vlsr_VuwR(mantissa_of(top), 31 - kFractionBits), minus(words(exponent), exponent_of(top)));
    high = Q6_Vw_vasracc_VwVwR(high, fixed, 16);
    low = plus(low, Q6_V_vand_VV(fixed, words(0xFFFF)));
  }
  const auto over_blocks = [](Vector x) {
    x = plus(x, Q6_V_vror_VR(x, sizeof(BlockTerms)));
    return static_cast<uint32_t>(plus(x, Q6_V_vror_VR(x, 2 * sizeof(BlockTerms)))[0]);
  };
  const uint64_t total = (uint64_t{over_blocks(high)} << 16) + over_blocks(low);
  int32_t shift = bit_length(static_cast<uint32_t>(total >> 15));
  if (total >> shift >= kScaleBudget) ++shift;

  const Vector first_words = *reinterpret_cast<const Vector*>(kFirstWords);
  for_each_group(input, rows.depth, [&](uint32_t index, const Group& group) __attribute__((always_inline)) {
    constexpr int32_t kDrop = kWide ? 13 : 21;
    BlockTerms* own = terms + index * kGroup;
    int32_t scales[kGroup];
    Vector codes[kGroup];
#pragma unroll
    for (uint32_t b = 0; b < kGroup; ++b) {
      const int32_t top = own[b].start;
      const int32_t exact = ((top + (top >> 7)) >> shift) + 1;
      const int32_t spare = Q6_R_max_RR(bit_length(exact) - kScaleBits, 0);
      scales[b] = (((exact - 1) >> spare) + 1) << spare;
      const int32_t length = bit_length(scales[b]);
      const int32_t reciprocal = kReciprocals.of[(scales[b] << kScaleBits >> length) - 32];

      const Vector x = group.reals[b];
      const Vector fixed =
          shift_down(Q6_Vuw_vlsr_VuwR(mantissa_of(x), 1),
                     minus(words(exponent + length + shift - kFractionBits), exponent_of(x)));
      const Vector steps =
          Q6_Vw_vasr_VwR(plus(multiply_q31(fixed, words(reciprocal)), words(1 << (kDrop - 1))), kDrop);
      codes[b] = with_signs(steps, x);
    }
    const Vector first = Q6_Vh_vpacke_VwVw(codes[1], codes[0]);
    const Vector second = Q6_Vh_vpacke_VwVw(codes[3], codes[2]);
    const Vector low_bytes = code_vectors[index + (kWide ? groups : 0)] = Q6_Vb_vpacke_VhVh(second, first);
    const Vector ones = Q6_Vb_vsplat_R(1);
    Vector sums = Q6_Vw_vrmpy_VubVb(ones, low_bytes);
    if constexpr (kWide) {
      // The low bytes count as signed, so the high ones are rounded.
      const Vector half = Q6_Vh_vsplat_R(128);
      code_vectors[index] = Q6_Vb_vpacko_VhVh(Q6_Vh_vadd_VhVh(second, half), Q6_Vh_vadd_VhVh(first, half));
      sums = Q6_Vw_vaslacc_VwVwR(sums, Q6_Vw_vrmpy_VubVb(ones, code_vectors[index]), 8);
    }
    // The first word of each block's terms gets the sum of both halves, and the fifth that of the second.
    const Vector halves = Q6_Vw_vmpyi_VwRb(fold_lanes<4>(sums, plus), static_cast<int32_t>(0x80808080));
    const Vector later = plus(Q6_V_vror_VR(halves, sizeof(BlockTerms) / 2), words(kWide ? 0 : 8));
    term_vectors[index] = plus(halves, Q6_V_vand_VV(later, first_words));
#pragma unroll
    for (uint32_t b = 0; b < kGroup; ++b) own[b].scale = Q6_R_combine_RlRl(scales[b], scales[b]);
  });
  terms[0].exponent = exponent + shift + 12;
  terms[0].poison = exponent == 255 ? -1 : 0;
}

}  // namespace

void run(const MakeBlocks& command, const Worker& worker) {
  const BlockRows& rows = command.rows;
  const Share share = worker.share(rows.count);
  for (uint32_t row = share.begin; row < share.end; ++row) {
    const uint8_t* input = worker.at(command.input) + row * rows.depth * sizeof(float);
    uint8_t* output = worker.at(rows.place) + row * rows.row_bytes();
    rows.is_wide != 0 ? make_row<true>(input, rows, output) : make_row<false>(input, rows, output);
  }
}

}  // namespace staffa::dsp
