// Tables, sums and products, alone or as a convolution's epilogue.
#include "kernels/requantize.h"
#include "kernels/stream.h"
#include "kernels/tiles.h"

namespace staffa::dsp {
namespace {

// `rows` runs of `width` bytes, of which each has at most one vector if there are several.
struct Runs {
  uint32_t width;
  uint32_t rows = 1;
  uint32_t pitch = 0;
  uint32_t b_pitch = 0;
};

// As `transform`. The output may be `a` itself in spite of `__restrict`, since each result depends on the
// only load of the bytes that it replaces.
template <bool kPlain>
[[gnu::always_inline]] inline void combine_runs(uint8_t* output, const uint8_t* a, const uint8_t* b,
                                                const Runs runs, const auto& combine) {
  using Own = Way<kPlain>;
  const bool is_one_run = kPlain || runs.rows == 1;
  const uint32_t count =
      is_one_run ? runs.width / kVectorBytes : (runs.width == kVectorBytes ? runs.rows : 0);
  const uint32_t step = is_one_run ? kVectorBytes : runs.pitch;
  const uint32_t b_step = is_one_run ? kVectorBytes : runs.b_pitch;
  // The odd bytes and vectors go first, as clang 22 can get the remainder of an unrolled loop wrong.
  const uint32_t rest = runs.width % kVectorBytes;
  const uint32_t last = runs.width - rest;
  for (uint32_t i = 0; rest > 0 && i < (kPlain ? 1 : runs.rows); ++i) {
    const uint32_t at = last + i * step;
    store_prefix(output + at, combine(load(a + at), load(b + last + i * b_step)), rest);
  }
  const auto next = [&] {
    Own::write(output, combine(Own::template read<false>(a), Own::template read<false>(b)));
    output += step;
    a += step;
    b += b_step;
  };
  constexpr uint32_t kTogether = kPlain ? 4 : 1;
#pragma clang loop unroll(disable) pipeline(disable)
  for (uint32_t left = count % kTogether; left > 0; --left) next();
#pragma clang loop unroll(disable)
  for (uint32_t left = count / kTogether; left > 0; --left) {
#pragma unroll
    for (uint32_t i = 0; i < kTogether; ++i) next();
  }
}

template <bool kPlain>
[[gnu::noinline]] void look_up_in(uint8_t* __restrict output, const uint8_t* __restrict input,
                                  const Runs& runs, const Vector* entries) {
  combine_runs<kPlain>(output, input, input, runs,
                       [table = ByteTable(entries)](Vector codes, Vector) { return table(codes); });
}

void look_up_runs(uint8_t* output, const uint8_t* input, const Runs& runs, const Vector* entries) {
  (runs.rows == 1 && are_aligned(output, input) ? look_up_in<true> : look_up_in<false>)(output, input, runs,
                                                                                        entries);
}

// A sum in 16-bit lanes, for multipliers that are not negative and a shift of 8 to 15. The codes are
// multiplied by the low and by the high bytes of the multipliers. The low products matter only by what they
// carry.
struct SplitSum {
  static bool suits(const Sum& sum) {
    return (sum.a_multiplier | sum.b_multiplier) >= 0 && sum.shift >> 3 == 1;
  }

  explicit SplitSum(const Sum& sum) {
    // With signed low bytes, the two products span less than 2^16 - 255. `lift` makes their sum positive.
    const int32_t a_low = Q6_R_sxtb_R(sum.a_multiplier);
    const int32_t b_low = Q6_R_sxtb_R(sum.b_multiplier);
    const int32_t deepest = -UINT8_MAX * ((a_low < 0 ? a_low : 0) + (b_low < 0 ? b_low : 0));
    const auto both = [](int32_t a, int32_t b) {
      const int32_t pair = (a & UINT8_MAX) | b << 8;
      return Q6_R_combine_RlRl(pair, pair);
    };
    lows = both(a_low, b_low);
    highs = both((sum.a_multiplier - a_low) >> 8, (sum.b_multiplier - b_low) >> 8);
    lift = deepest + ((sum.offset - deepest) & UINT8_MAX);
    offset = (sum.offset - deepest) >> 8;
  }

  int32_t lows;
  int32_t highs;
  int32_t lift;
  int32_t offset;  // What is left of it, in units of 256.
};

template <bool kPlain, bool kRaises>
[[gnu::noinline]] void add_in_halves(uint8_t* __restrict output, const uint8_t* __restrict a_codes,
                                     const uint8_t* __restrict b_codes, const Runs& runs, const Sum& given,
                                     const SplitSum split) {
  const Sum sum = given;
  const Vector lift = Q6_Vh_vsplat_R(split.lift);
  const Vector offset = Q6_Vh_vsplat_R(Q6_R_satuh_R(kRaises ? split.offset : -split.offset));
  const auto carry = [&](Vector low) { return Q6_Vb_vshuffo_VbVb(Q6_V_vzero(), Q6_Vh_vadd_VhVh(low, lift)); };
  const auto moved = [&](Vector own) {
    return kRaises ? Q6_Vuh_vadd_VuhVuh_sat(own, offset) : Q6_Vuh_vsub_VuhVuh_sat(own, offset);
  };
  combine_runs<kPlain>(output, a_codes, b_codes, runs, [&](Vector a, Vector b) {
    const VectorPair codes = Q6_W_vcombine_VV(b, a);
    const VectorPair lows = Q6_Wh_vmpa_WubRb(codes, split.lows);
    const VectorPair sums = Q6_Wh_vmpaacc_WhWubRub(
        Q6_W_vcombine_VV(carry(Q6_V_hi_W(lows)), carry(Q6_V_lo_W(lows))), codes, split.highs);
    return Way<kPlain>::limit(
        Q6_Vub_vasr_VuhVuhR_sat(moved(Q6_V_hi_W(sums)), moved(Q6_V_lo_W(sums)), sum.shift - 8), sum.codes);
  });
}

[[gnu::noinline]] void add_in_words(uint8_t* __restrict output, const uint8_t* __restrict a_codes,
                                    const uint8_t* __restrict b_codes, const Runs& runs, const Sum& given) {
  const Sum sum = given;
  const CodePacker packer(sum.codes);
  const Vector offset = Q6_V_vsplat_R(sum.offset);
  const int32_t multipliers = Q6_R_combine_RlRl(sum.b_multiplier, sum.a_multiplier);
  combine_runs<false>(output, a_codes, b_codes, runs, [&](Vector a, Vector b) {
    // A word holds one code of each operand, and one `vdmpy` multiplies and adds both.
    const VectorPair wide_a = Q6_Wuh_vzxt_Vub(a);
    const VectorPair wide_b = Q6_Wuh_vzxt_Vub(b);
    const VectorPair even = Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(wide_b), Q6_V_lo_W(wide_a));
    const VectorPair odd = Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(wide_b), Q6_V_hi_W(wide_a));
    const auto steps = [&](Vector pairs) {
      return Q6_Vw_vasr_VwR(Q6_Vw_vdmpyacc_VwVhRh_sat(offset, pairs, multipliers), sum.shift);
    };
    return packer.interleaved(
        {steps(Q6_V_lo_W(even)), steps(Q6_V_lo_W(odd)), steps(Q6_V_hi_W(even)), steps(Q6_V_hi_W(odd))});
  });
}

void add_runs(uint8_t* output, const uint8_t* a, const uint8_t* b, const Runs& runs, const Sum& sum) {
  if (!SplitSum::suits(sum)) return add_in_words(output, a, b, runs, sum);
  const SplitSum split(sum);
  with_flags([&]<bool... kFlags> { add_in_halves<kFlags...>(output, a, b, runs, sum, split); },
             runs.rows == 1 && is_plain_way(sum.codes, false, output, a, b), split.offset > 0);
}

// The codes for the products of two sets of 16-bit steps.
Vector product_codes(VectorPair a, VectorPair b, const Rescale& factor, const CodePacker& packer) {
  const VectorPair even = Q6_Ww_vmpy_VhVh(Q6_V_lo_W(a), Q6_V_lo_W(b));
  const VectorPair odd = Q6_Ww_vmpy_VhVh(Q6_V_hi_W(a), Q6_V_hi_W(b));
  return LaneSums(Q6_V_lo_W(even), Q6_V_lo_W(odd), Q6_V_hi_W(even), Q6_V_hi_W(odd)).codes(packer, factor);
}

// The common case, in which the product's factor is below one.
template <bool kKeepsPositive>
[[gnu::noinline]] void multiply_aligned(uint8_t* __restrict output, const uint8_t* __restrict a_codes,
                                        const uint8_t* __restrict b_codes, uint32_t count,
                                        const Multiply& given) {
  const Multiply multiply = given;
  const CodePacker packer(multiply.codes);
  const Vector a_zero = Q6_Vb_vsplat_R(multiply.a_zero_point);
  const Vector b_zero = Q6_Vb_vsplat_R(multiply.b_zero_point);
  // PRelu's positive side depends on `a` alone, so it is a table of all 256 codes.
  static constexpr ByteLanes kCodes[] = {ByteLanes([](uint32_t i) { return i; }),
                                         ByteLanes([](uint32_t i) { return 128 + i; })};
  const VectorPair ones = Q6_W_vcombine_VV(Q6_Vh_vsplat_R(1), Q6_Vh_vsplat_R(1));
  const auto entries = [&](uint32_t i) {
    return product_codes(Q6_Wh_vsub_VubVub(kCodes[i].get(), a_zero), ones, multiply.positive, packer);
  };
  const Vector positives[] = {entries(0), entries(1)};
  const ByteTable table(positives);
  transform<true, false, false>(output, a_codes, b_codes, count, multiply.codes, [&](Vector a, Vector b) {
    const Vector products = product_codes(Q6_Wh_vsub_VubVub(a, a_zero), Q6_Wh_vsub_VubVub(b, b_zero),
                                          {multiply.rescale.multiplier, 0}, packer);
    return kKeepsPositive ? Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(a, a_zero), table(a), products) : products;
  });
}

}  // namespace

void run_epilogue(const Epilogue& epilogue, const Worker& worker, uint8_t* codes, uint32_t offset,
                  uint32_t width, uint32_t rows, uint32_t pitch, uint32_t residual_pitch) {
  if (epilogue.looks_up != 0) {
    look_up_runs(codes, codes, {width, rows, pitch, pitch}, worker.at<Vector>(epilogue.table));
  }
  if (epilogue.adds != 0) {
    add_runs(codes, codes, worker.at(epilogue.residual) + offset, {width, rows, pitch, residual_pitch},
             epilogue.sum);
  }
}

void run(const Add& add, const Worker& worker) {
  const Part part(worker, add.count);
  add_runs(part.of(add.output), part.of(add.a), part.of(add.b), {part.count}, add.sum);
}

void run(const Lookup& lookup, const Worker& worker) {
  const Part part(worker, lookup.count);
  look_up_runs(part.of(lookup.output), part.of(lookup.input), {part.count}, worker.at<Vector>(lookup.table));
}

void run(const Multiply& given, const Worker& worker) {
  const Multiply multiply = given;
  const CodePacker packer(multiply.codes);
  const Vector a_zero = Q6_Vb_vsplat_R(multiply.a_zero_point);
  const Vector b_zero = Q6_Vb_vsplat_R(multiply.b_zero_point);
  const VectorPair ones = Q6_W_vcombine_VV(Q6_Vh_vsplat_R(1), Q6_Vh_vsplat_R(1));
  const Part part(worker, multiply.count);
  const auto product = [&](Vector a, Vector b) -> Vector {
    const VectorPair steps = Q6_Wh_vsub_VubVub(a, a_zero);
    const Vector products = product_codes(steps, Q6_Wh_vsub_VubVub(b, b_zero), multiply.rescale, packer);
    if (multiply.keeps_positive == 0) return products;
    return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(a, a_zero),
                         product_codes(steps, ones, multiply.positive, packer), products);
  };
  uint8_t* const output = part.of(multiply.output);
  const uint8_t* const a = part.of(multiply.a);
  const uint8_t* const b = part.of(multiply.b);
  if (multiply.rescale.shift == 0 && are_aligned(output, a, b)) {
    return (multiply.keeps_positive != 0 ? multiply_aligned<true>
                                         : multiply_aligned<false>)(output, a, b, part.count, multiply);
  }
  combine_runs<false>(output, a, b, {part.count}, product);
}

}  // namespace staffa::dsp
