// Softmax on wide codes, and LayerNorm. A line runs along the lanes, but a short softmax has one in each
// lane.
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

// Rounded down.
uint32_t square_root(uint64_t x) {
  uint32_t root = 0;
  for (uint32_t bit = 1U << 31; bit > 0; bit >>= 1) {
    if (uint64_t{root + bit} * (root + bit) <= x) root += bit;
  }
  return root;
}

Vector largest_of(CodesIn line, uint32_t length) {
  Vector largest = Q6_V_vzero();
  for (uint32_t at = 0; at < length; at += kHalfLanes)
    largest = Q6_Vuh_vmax_VuhVuh(largest, (line + at).halves(length - at));
#pragma unroll
  for (int turn = 2; turn < int{kVectorBytes}; turn *= 2)
    largest = Q6_Vuh_vmax_VuhVuh(largest, Q6_V_vror_VR(largest, turn));
  return largest;
}

struct Moments {
  uint64_t sum;
  uint64_t squares;
};

// The squares are made of products of bytes, whose sums fit in 32 bits.
Moments moments_of(CodesIn line, uint32_t length) {
  Vector sums[4]{};
  for (uint32_t at = 0; at < length; at += kHalfLanes) {
    const Vector codes = (line + at).halves(length - at);
    const VectorPair bytes = Q6_Wuh_vzxt_Vub(codes);
    const Vector low = Q6_V_lo_W(bytes);
    const Vector high = Q6_V_hi_W(bytes);
    const VectorPair words = Q6_Wuw_vzxt_Vuh(codes);
    sums[0] = Q6_Vw_vadd_VwVw(sums[0], Q6_Vw_vadd_VwVw(Q6_V_lo_W(words), Q6_V_hi_W(words)));
    sums[1] = Q6_Vuw_vrmpyacc_VuwVubVub(sums[1], low, low);
    sums[2] = Q6_Vuw_vrmpyacc_VuwVubVub(sums[2], low, high);
    sums[3] = Q6_Vuw_vrmpyacc_VuwVubVub(sums[3], high, high);
  }
#pragma unroll
  for (Vector& sum : sums) sum = add_lanes(sum);
  return {first_word(sums[0]),
          first_word(sums[1]) + (uint64_t{first_word(sums[2])} << 9) + (uint64_t{first_word(sums[3])} << 16)};
}

[[gnu::always_inline]] inline Vector exponential(const WideSoftmax& softmax, Vector distance) {
  const Vector exponent =
      multiply_q31(Q6_Vw_vasl_VwR(distance, softmax.shift), Q6_V_vsplat_R(softmax.multiplier));
  const Vector fraction = Q6_Vuw_vlsr_VuwR(Q6_Vw_vasl_VwR(exponent, 16), 1);
  Vector power = Q6_V_vsplat_R(softmax.polynomial[0]);
#pragma unroll
  for (uint32_t i = 1; i < WideSoftmax::kTerms; ++i) {
    power = Q6_Vw_vadd_VwVw(multiply_q31(power, fraction), Q6_V_vsplat_R(softmax.polynomial[i]));
  }
  return Q6_Vw_vasr_VwVw(power, Q6_Vw_vmin_VwVw(Q6_Vw_vasr_VwR(exponent, 16), Q6_V_vsplat_R(31)));
}

Vector softmax_steps(Vector power, Vector factor) {
  return rounded_shift(multiply_q31(power, factor), WideSoftmax::kFactorBits);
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
      const Vector distances = Q6_Vuh_vmin_VuhVuh(Q6_Vh_vsub_VhVh(largest, (input + i * across).halves()),
                                                  Q6_Vh_vsplat_R(softmax.furthest));
      const Words own = powers[i] = Words::of(Q6_Wuw_vzxt_Vuh(distances)).map([&](Vector distance) {
        return exponential(softmax, distance);
      });
      even.add(own.even);
      odd.add(own.odd);
    }
    const Words factors = factors_of(softmax, even, odd);
    for (uint32_t i = 0; i < length; ++i) {
      writer.write(start + i * across, powers[i].zip(factors, softmax_steps),
                   least(across - chunk * kHalfLanes, kHalfLanes));
    }
  });
}

}  // namespace

void run(const WideSoftmax& given, const Worker& worker) {
  if (given.across > 0) return run_across(given, worker);
  const WideSoftmax softmax = given;
  const uint32_t length = softmax.length;
  const CodeWriter writer(worker.at(softmax.output), softmax.codes);
  Words* const powers = worker.at<Words>(softmax.powers) + worker.index * chunks_for(length);
  const Share lines = worker.share(softmax.lines);
  for (uint32_t start = lines.begin * length; start < lines.end * length; start += length) {
    const CodesIn line = CodesIn::of(softmax.input, worker) + start;
    const Vector largest = largest_of(line, length);
    LongSums sums{};
    for (uint32_t at = 0; at < length; at += kHalfLanes) {
      const Vector distances = Q6_Vuh_vmin_VuhVuh(Q6_Vh_vsub_VhVh(largest, (line + at).halves()),
                                                  Q6_Vh_vsplat_R(softmax.furthest));
      const Words is_inside =
          Words::of(Q6_Ww_vsxt_Vh(Q6_V_vand_QR(first_bytes(2 * least(length - at, kHalfLanes)), -1)));
      powers[at / kHalfLanes] =
          Words::of(Q6_Wuw_vzxt_Vuh(distances)).zip(is_inside, [&](Vector distance, Vector mask) {
            const Vector power = Q6_V_vand_VV(exponential(softmax, distance), mask);
            sums.add(power);
            return power;
          });
    }
    const uint64_t sum = first_word(add_lanes(sums.low)) + (uint64_t{first_word(add_lanes(sums.high))} << 15);
    const uint64_t numerator = uint64_t{softmax.numerator_high} << 32 | softmax.numerator_low;
    const Vector factor = Q6_V_vsplat_R(static_cast<int32_t>(numerator / (sum > 0 ? sum : 1)));
    for (uint32_t at = 0; at < length; at += kHalfLanes) {
      writer.write(start + at,
                   powers[at / kHalfLanes].map([&](Vector power) { return softmax_steps(power, factor); }),
                   length - at);
    }
  }
}

void run(const LayerNorm& given, const Worker& worker) {
  const LayerNorm norm = given;
  const uint32_t length = norm.length;
  const CodeWriter writer(worker.at(norm.output), norm.codes);
  const int32_t lengths = Q6_R_combine_RlRl(static_cast<int32_t>(length), static_cast<int32_t>(length));
  const Share lines = worker.share(norm.lines);
  for (uint32_t start = lines.begin * length; start < lines.end * length; start += length) {
    const CodesIn line = CodesIn::of(norm.input, worker) + start;
    const auto [sum, squares] = moments_of(line, length);
    const uint64_t centre = norm.centres != 0 ? sum : static_cast<uint64_t>(norm.input.zero_point) * length;
    const uint64_t variance = length * squares + centre * centre - 2 * centre * sum +
                              (uint64_t{norm.epsilon_high} << 32 | norm.epsilon_low);
    const uint32_t scaling = (__builtin_clzg(variance, 64) - 2) / 2 & 31;
    const uint32_t kept = least(scaling, 30 - LayerNorm::kNormalBits);
    const uint64_t root = square_root(variance << (2 * scaling));
    const Vector multiplier = Q6_V_vsplat_R(static_cast<int32_t>(
        ((uint64_t{1} << (31 + LayerNorm::kNormalBits + kept)) - 1) / (root > 0 ? root : 1)));
    const Vector centres = Q6_V_vsplat_R(static_cast<int32_t>(centre));
    const auto normal = [&](Vector scaled) {
      return multiply_q31(
          Q6_Vw_vasl_VwR(Q6_Vw_vsub_VwVw(scaled, centres), static_cast<int32_t>(scaling - kept)), multiplier);
    };
    const Words* terms = worker.at<Words>(norm.terms);
    for (uint32_t at = 0; at < length; at += kHalfLanes, terms += 2) {
      const Words scaled = Words::of(Q6_Wuw_vmpy_VuhRuh((line + at).halves(), lengths))
                               .map(normal)
                               .zip(terms[0], multiply_q31);
      writer.write(start + at,
                   scaled.zip(terms[1],
                              [&](Vector x, Vector bias) {
                                return Q6_Vw_vasr_VwR(Q6_Vw_vadd_VwVw(x, bias), norm.shift);
                              }),
                   length - at);
    }
  }
}

}  // namespace staffa::dsp
