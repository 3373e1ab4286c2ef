// Softmax on wide codes, and LayerNorm. A line runs along the lanes.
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

}  // namespace

void run(const WideSoftmax& given, const Worker& worker) {
  const WideSoftmax softmax = given;
  const uint32_t length = softmax.length;
  const CodeWriter writer(worker.at(softmax.output), softmax.codes);
  Words* const powers = worker.at<Words>(softmax.powers) + worker.index * chunks_for(length);
  const auto exponential = [&](Vector distance) {
    const Vector exponent =
        multiply_q31(Q6_Vw_vasl_VwR(distance, softmax.shift), Q6_V_vsplat_R(softmax.multiplier));
    const Vector fraction = Q6_Vuw_vlsr_VuwR(Q6_Vw_vasl_VwR(exponent, 16), 1);
    Vector power = Q6_V_vsplat_R(softmax.polynomial[0]);
#pragma unroll
    for (uint32_t i = 1; i < WideSoftmax::kTerms; ++i) {
      power = Q6_Vw_vadd_VwVw(multiply_q31(power, fraction), Q6_V_vsplat_R(softmax.polynomial[i]));
    }
    return Q6_Vw_vasr_VwVw(power, Q6_Vw_vmin_VwVw(Q6_Vw_vasr_VwR(exponent, 16), Q6_V_vsplat_R(31)));
  };
  const Share lines = worker.share(softmax.lines);
  for (uint32_t start = lines.begin * length; start < lines.end * length; start += length) {
    const CodesIn line = CodesIn::of(softmax.input, worker) + start;
    const Vector largest = largest_of(line, length);
    // The sum has up to 46 bits, so the powers' lowest 15 are added apart.
    Vector low_sum = Q6_V_vzero();
    Vector high_sum = Q6_V_vzero();
    for (uint32_t at = 0; at < length; at += kHalfLanes) {
      const Vector distances = Q6_Vuh_vmin_VuhVuh(Q6_Vh_vsub_VhVh(largest, (line + at).halves()),
                                                  Q6_Vh_vsplat_R(softmax.furthest));
      const Words is_inside =
          Words::of(Q6_Ww_vsxt_Vh(Q6_V_vand_QR(first_bytes(2 * least(length - at, kHalfLanes)), -1)));
      powers[at / kHalfLanes] =
          Words::of(Q6_Wuw_vzxt_Vuh(distances)).zip(is_inside, [&](Vector distance, Vector mask) {
            const Vector power = Q6_V_vand_VV(exponential(distance), mask);
            low_sum = Q6_Vw_vadd_VwVw(low_sum, Q6_V_vand_VV(power, Q6_V_vsplat_R(0x7FFF)));
            high_sum = Q6_Vw_vasracc_VwVwR(high_sum, power, 15);
            return power;
          });
    }
    const uint64_t sum = first_word(add_lanes(low_sum)) + (uint64_t{first_word(add_lanes(high_sum))} << 15);
    const uint64_t numerator = uint64_t{softmax.numerator_high} << 32 | softmax.numerator_low;
    const Vector factor = Q6_V_vsplat_R(static_cast<int32_t>(numerator / (sum > 0 ? sum : 1)));
    for (uint32_t at = 0; at < length; at += kHalfLanes) {
      writer.write(start + at, powers[at / kHalfLanes].map([&](Vector power) {
        return rounded_shift(multiply_q31(power, factor), WideSoftmax::kFactorBits);
      }),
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
