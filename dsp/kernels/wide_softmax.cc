// Softmax on wide codes. A line runs along the lanes, but a short one lies across them: one to each lane.
#include "kernels/long_arithmetic.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

// As `WideSoftmax::exponential` in `src/ops/normalization.h`. One factor of each product has only 16 bits, so
// it takes one multiply where `multiply_q31` takes two.
class Exponential {
 public:
  explicit Exponential(const WideSoftmax& softmax)
      : furthest_(Q6_Vh_vsplat_R(softmax.furthest)),
        shift_(softmax.shift - 15),
        low_(Q6_R_combine_RlRl(softmax.multiplier, softmax.multiplier)),
        high_(Q6_R_combine_RhRh(softmax.multiplier, softmax.multiplier)) {
    // All but the first hold the rounding of a product.
#pragma unroll
    for (uint32_t i = 0; i < WideSoftmax::kTerms; ++i)
      doubled_terms_[i] = Q6_V_vsplat_R(2 * softmax.polynomial[i] + (i > 0 ? 1 : 0));
  }

  // It is zero in the lanes where `unused` has all bits set.
  [[gnu::always_inline]] Words operator()(Vector distances, Vector unused) const {
    distances = Q6_Vh_vasl_VhR(Q6_Vuh_vmin_VuhVuh(distances, furthest_), shift_);
    const Words low = Words::of(Q6_Wuw_vmpy_VuhRuh(distances, low_));
    const Words exponents = Words::of(Q6_Wuw_vmpyacc_WuwVuhRuh(
        Q6_Wuw_vzxt_Vuh(Q6_Vuh_vround_VuwVuw_sat(low.odd, low.even)), distances, high_));
    const Vector halvings = Q6_Vuh_vmin_VuhVuh(
        Q6_V_vor_VV(Q6_Vh_vshuffo_VhVh(exponents.odd, exponents.even), unused), Q6_Vh_vsplat_R(31));
    // A shift reads only the low six bits of its count.
    return {Q6_Vw_vasr_VwVw(power(exponents.even), halvings),
            Q6_Vw_vasr_VwVw(power(exponents.odd), Q6_Vh_vshuffo_VhVh(halvings, halvings))};
  }

 private:
  // Of the fraction in the low half of each word.
  [[gnu::always_inline]] Vector power(Vector exponents) const {
    constexpr uint32_t kLast = WideSoftmax::kTerms - 1;
    Vector doubled = doubled_terms_[0];
#pragma unroll
    for (uint32_t i = 1; i < kLast; ++i) {
      doubled = Q6_V_vand_VV(Q6_Vw_vadd_VwVw(Q6_Vw_vmpye_VwVuh(doubled, exponents), doubled_terms_[i]),
                             Q6_V_vsplat_R(~1));
    }
    return Q6_Vw_vavg_VwVw(Q6_Vw_vmpye_VwVuh(doubled, exponents), doubled_terms_[kLast]);
  }

  Vector doubled_terms_[WideSoftmax::kTerms];
  Vector furthest_;
  int32_t shift_;
  int32_t low_;
  int32_t high_;
};

// The codes, before their limits.
Vector softmax_codes(const Words& powers, const Words& factors, int32_t zero_point) {
  constexpr int32_t kBits = WideSoftmax::kFactorBits;
  const Words fine = powers.zip(factors, [&](Vector power, Vector factor) {
    return Q6_Vw_vadd_VwVw_sat(multiply_q31(power, factor),
                               Q6_V_vsplat_R((2 * zero_point + 1) << (kBits - 1)));
  });
  return Q6_Vuh_vasr_VwVwR_sat(fine.odd, fine.even, kBits);
}

// Sums of exponentials have up to 46 bits, so their lowest 15 are kept apart.
struct LongSums {
  static Vector low_bits(Vector words) { return Q6_V_vand_VV(words, Q6_V_vsplat_R(0x7FFF)); }

  LongSums carried() const { return {Q6_Vw_vasracc_VwVwR(high, low, 15), low_bits(low)}; }
  void add(Vector words) {
    low = Q6_Vw_vadd_VwVw(low, low_bits(words));
    high = Q6_Vw_vasracc_VwVwR(high, words, 15);
  }

  Vector high;
  Vector low;
};

// One step of a long division, which brings down the next `bit` of the numerator.
[[gnu::always_inline]] inline void divide_bit(const LongSums& divisor, int32_t bit, LongSums& rest,
                                              Vector& quotient) {
  const LongSums doubled{Q6_Vw_vadd_VwVw(rest.high, rest.high),
                         Q6_Vw_vaslacc_VwVwR(Q6_V_vsplat_R(bit), rest.low, 1)};
  const LongSums kept = doubled.carried();
  const LongSums reduced =
      LongSums{Q6_Vw_vsub_VwVw(doubled.high, divisor.high), Q6_Vw_vsub_VwVw(doubled.low, divisor.low)}
          .carried();
  const HVX_VectorPred fits = Q6_Q_vcmp_gt_VwVw(reduced.high, Q6_V_vsplat_R(-1));
  rest = {Q6_V_vmux_QVV(fits, reduced.high, kept.high), Q6_V_vmux_QVV(fits, reduced.low, kept.low)};
  quotient = Q6_Vw_condacc_QVwVw(fits, Q6_Vw_vadd_VwVw(quotient, quotient), Q6_V_vsplat_R(1));
}

// The numerator over each sum. A sum is about 2^30 or more, so it exceeds the numerator's high word.
Words factors_of(const WideSoftmax& softmax, const LongSums& even, const LongSums& odd) {
  const LongSums divisors[] = {even.carried(), odd.carried()};
  const LongSums start =
      LongSums{Q6_V_vzero(), Q6_V_vsplat_R(static_cast<int32_t>(softmax.numerator_high))}.carried();
  LongSums rests[] = {start, start};
  Words factors{};
  for (int place = 31; place >= 0; --place) {
    const auto bit = static_cast<int32_t>(softmax.numerator_low >> place & 1);
    divide_bit(divisors[0], bit, rests[0], factors.even);
    divide_bit(divisors[1], bit, rests[1], factors.odd);
  }
  return factors;
}

[[gnu::noinline]] void run_across(const WideSoftmax& given, const Worker& worker) {
  const WideSoftmax softmax = given;
  const uint32_t length = softmax.length;
  const uint32_t across = softmax.across;
  const CodeWriter writer(worker.at(softmax.output), softmax.codes);
  const Exponential exponential(softmax);
  Words* const powers = worker.at<Words>(softmax.powers) + worker.index * length;
  for_each_row(worker, softmax.lines, chunks_for(across), [&](uint32_t, uint32_t outer, uint32_t chunk) {
    const uint32_t start = outer * length * across + chunk * kHalfLanes;
    const CodesIn input = CodesIn::of(softmax.input, worker) + start;
    Vector largest = Q6_V_vzero();
    for (uint32_t i = 0; i < length; ++i)
      largest = Q6_Vuh_vmax_VuhVuh(largest, (input + i * across).halves());
    LongSums even{};
    LongSums odd{};
    for (uint32_t i = 0; i < length; ++i) {
      const Words own = powers[i] =
          exponential(Q6_Vh_vsub_VhVh(largest, (input + i * across).halves()), Q6_V_vzero());
      even.add(own.even);
      odd.add(own.odd);
    }
    const Words factors = factors_of(softmax, even, odd);
    for (uint32_t i = 0; i < length; ++i) {
      writer.write_codes(start + i * across, softmax_codes(powers[i], factors, softmax.codes.zero_point),
                         least(across - chunk * kHalfLanes, kHalfLanes));
    }
  });
}

// Several lines that follow each other. A line has too few chunks to fill a loop's pipeline, so each loop
// takes the same chunk of every line. The last chunk ends with its line, and so may repeat codes of the one
// before. With `kWhole`, input and output are wide, and a line fills a chunk.
template <bool kWhole>
class LineGroup {
 public:
  LineGroup(const WideSoftmax& softmax, const Worker& worker, uint32_t first, uint32_t count)
      : softmax_(softmax),
        input_(CodesIn::of(softmax.input, worker) + first * softmax.length),
        output_(worker.at(softmax.output) + first * softmax.length * code_bytes(softmax.codes.is_wide)),
        count_(count),
        length_(softmax.length),
        width_(kWhole ? kHalfLanes : least(length_, kHalfLanes)),
        totals_(worker.at<Words>(softmax.powers) +
                worker.index * softmax.together * (chunks_for(length_) + WideSoftmax::kExtraChunks)),
        spare_(reinterpret_cast<Vector*>(totals_ + count)),
        powers_(totals_ + WideSoftmax::kExtraChunks * count) {}

  void run() const {
    auto* const totals = reinterpret_cast<Vector*>(totals_);
    clear(totals, count_);
    for (uint32_t at = 0; at < length_; at += kHalfLanes)
      raise_largest(totals, (input_ + start_of(at)).bytes);
    const Vector largest =
        *fold_lanes<2>(totals, spare_, count_, [](Vector a, Vector b) { return Q6_Vuh_vmax_VuhVuh(a, b); });
    clear(totals, 2 * count_);
    for (uint32_t at = 0; at < length_; at += kHalfLanes) {
      find_powers(powers_ + at / kHalfLanes * count_, totals_, (input_ + start_of(at)).bytes,
                  reinterpret_cast<const uint16_t*>(&largest), at - start_of(at));
    }
    const Vector* const folded =
        fold_lanes<4>(totals, spare_, 2 * count_, [](Vector a, Vector b) { return Q6_Vw_vadd_VwVw(a, b); });
    const Vector sums[] = {folded[0], folded[1]};
    int32_t factors[WideSoftmax::kMostTogether];
    find_factors(factors, reinterpret_cast<const uint32_t*>(sums));
    // Backwards, so that the chunk before the last replaces the codes that the last repeats.
    for (uint32_t chunk = chunks_for(length_); chunk-- > 0;) {
      write(output_ + start_of(chunk * kHalfLanes) * code_bytes(softmax_.codes.is_wide),
            powers_ + chunk * count_, factors);
    }
  }

 private:
  // A sum has up to 46 bits. It is kept as its low 32, and as the sum of its terms without this many bits.
  static constexpr int32_t kCoarseBits = 15;

  static void clear(Vector* vectors, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) vectors[i] = Q6_V_vzero();
  }

  uint32_t start_of(uint32_t at) const { return least(at, length_ - width_); }

  // Calls `visit(line, codes)` with the chunk that starts at `input`, and with the same one of each later
  // line.
  [[gnu::always_inline]] void for_each_line(const uint8_t* input, const auto& visit) const {
    const uint32_t length = length_;
    const uint32_t width = width_;
    CodesIn codes{input, kWhole || input_.is_wide};
#pragma clang loop unroll(disable)
    for (uint32_t line = 0, count = count_; line < count; ++line, codes = codes + length)
      visit(line, kWhole ? load(codes.bytes) : codes.halves(width));
  }

  [[gnu::noinline]] void raise_largest(Vector* __restrict largest, const uint8_t* __restrict input) const {
    for_each_line(input, [&](uint32_t line, Vector codes) {
      largest[line] = Q6_Vuh_vmax_VuhVuh(largest[line], codes);
    });
  }

  [[gnu::noinline]] void find_powers(Words* __restrict powers, Words* __restrict sums,
                                     const uint8_t* __restrict input, const uint16_t* __restrict largest,
                                     uint32_t repeated) const {
    const Exponential exponential(softmax_);
    const Vector unused = Q6_V_vand_QR(
        Q6_Q_or_QQn(Q6_Q_vsetq_R(static_cast<int32_t>(2 * repeated)), first_bytes(2 * width_)), -1);
    for_each_line(input, [&](uint32_t line, Vector codes) {
      const Words own = powers[line] =
          exponential(Q6_Vh_vsub_VhVh(Q6_Vh_vsplat_R(largest[line]), codes), unused);
      const Vector both = Q6_Vw_vadd_VwVw(own.even, own.odd);
      sums[line] = {Q6_Vw_vadd_VwVw(sums[line].even, both),
                    Q6_Vw_vasracc_VwVwR(sums[line].odd, both, kCoarseBits)};
    });
  }

  [[gnu::noinline]] void find_factors(int32_t* __restrict factors, const uint32_t* __restrict sums) const {
    const uint64_t numerator = uint64_t{softmax_.numerator_high} << 32 | softmax_.numerator_low;
#pragma clang loop unroll(disable)
    for (uint32_t line = 0; line < count_; ++line) {
      const uint64_t coarse = uint64_t{sums[2 * line + 1]} << kCoarseBits;
      const uint32_t rest = sums[2 * line] - static_cast<uint32_t>(coarse);
      factors[line] = static_cast<int32_t>(long_quotient(numerator, coarse + rest));
    }
  }

  [[gnu::noinline]] void write(uint8_t* __restrict output, const Words* __restrict powers,
                               const int32_t* __restrict factors) const {
    const OutputCodes codes = softmax_.codes;
    const uint32_t length = length_;
    const uint32_t width = width_;
    const CodeWriter writer(output, codes);
#pragma clang loop unroll(disable)
    for (uint32_t line = 0, count = count_; line < count; ++line) {
      const Vector factor = Q6_V_vsplat_R(factors[line]);
      const Vector halves = softmax_codes(powers[line], {factor, factor}, codes.zero_point);
      kWhole ? store(output + 2 * line * length, writer.limit(halves))
             : writer.write_codes(line * length, halves, width);
    }
  }

  const WideSoftmax& softmax_;
  CodesIn input_;
  uint8_t* output_;
  uint32_t count_;
  uint32_t length_;
  uint32_t width_;
  Words* totals_;
  Vector* spare_;
  Words* powers_;
};

}  // namespace

void run(const WideSoftmax& softmax, const Worker& worker) {
  if (softmax.across > 0) return run_across(softmax, worker);
  const bool is_whole =
      softmax.input.is_wide != 0 && softmax.codes.is_wide != 0 && softmax.length >= kHalfLanes;
  const Share lines = worker.share(softmax.lines);
  for (uint32_t first = lines.begin; first < lines.end; first += softmax.together) {
    const uint32_t count = least(softmax.together, lines.end - first);
    with_flags([&]<bool kWhole> { LineGroup<kWhole>(softmax, worker, first, count).run(); }, is_whole);
  }
}

}  // namespace staffa::dsp
