// Element-wise work on float32, and the RMS norm.
#include "kernels/soft_float.h"

namespace staffa::dsp {
namespace {

consteval int32_t q30(double value) { return static_cast<int32_t>(value * (1 << 30)); }

// As multiply_q31, at half the cost, but with only the high half of `b`.
Vector multiply_roughly(Vector a, Vector b) { return Q6_Vw_vmpyo_VwVh_s1_rnd_sat(a, b); }

consteval int32_t series_term(int degree) {
  double value = 0.7071067811865476;
  for (int i = 1; i <= degree; ++i) value *= 0.6931471805599453 / i;
  return q30(value);
}

// 2^-x in Q30, for x from 0 to 1 in Q31: Taylor's series around a half, to 3e-7.
[[gnu::always_inline]] inline Vector half_to_the(Vector fraction) {
  const Vector distance = minus(words(1 << 30), fraction);
  Vector sum = plus(multiply_roughly(words(series_term(6)), distance), words(series_term(5)));
  sum = plus(multiply_roughly(sum, distance), words(series_term(4)));
  sum = plus(multiply_roughly(sum, distance), words(series_term(3)));
  sum = plus(multiply_q31(sum, distance), words(series_term(2)));
  sum = plus(multiply_q31(sum, distance), words(series_term(1)));
  return plus(multiply_q31(sum, distance), words(series_term(0)));
}

// 1 / x in Q30, for x from 1 to 2 in Q29. A parabola gives it to 1 / 99, and each of Newton's steps squares
// the error.
[[gnu::always_inline]] inline Vector reciprocal_of(Vector x) {
  const Vector slope = minus(multiply_roughly(words(q30(128.0 / 99)), x), words(q30(144.0 / 99)));
  Vector inverse = Q6_Vw_vaslacc_VwVwR(words(q30(210.0 / 99 - 2) + INT32_MIN), multiply_roughly(slope, x), 2);
  const auto improve = [&](Vector product) {
    inverse = plus(inverse, multiply_roughly(Q6_Vw_vasl_VwR(minus(words(1 << 28), product), 3), inverse));
  };
  improve(multiply_roughly(x, inverse));
  improve(multiply_q31(x, inverse));
  return inverse;
}

[[gnu::always_inline]] inline Vector times_sigmoid(Vector a, Vector x) {
  constexpr int32_t kAlmost128 = 0x42FFFFFF;
  constexpr int32_t kExponentOf64 = kExponentBias + 6;
  constexpr int32_t kLog2E = q30(1.4426950408889634);
  const Parts parts = Parts::of(smaller(magnitude_of(x), words(kAlmost128)));
  const Vector in_q24 = shift_down(parts.mantissa, minus(words(kExponentOf64), parts.exponent));
  // e^-|x| is `power` halved `halvings` times.
  const Vector in_q23 = multiply_q31(in_q24, words(kLog2E));
  const Vector halvings = Q6_Vuw_vlsr_VuwR(in_q23, 23);
  const Vector power = half_to_the(magnitude_of(Q6_Vw_vasl_VwR(in_q23, 8)));
  const Vector rising = reciprocal_of(plus(words(1 << 29), shift_down(power, plus(halvings, words(1)))));

  const HVX_VectorPred falls = is_negative(x);
  const Parts factor = Parts::of(magnitude_of(a));
  const Vector product = to_magnitude(
      {multiply_q31(multiply_q31(factor.mantissa, Q6_V_vmux_QVV(falls, power, words(1 << 30))), rising),
       minus(plus(factor.exponent, words(2)), Q6_V_vand_QV(falls, halvings))});
  // Further out the sigmoid is 0 or 1, and infinity times 0 is no number.
  const HVX_VectorPred vanishes = Q6_Q_vcmp_gtand_QVwVw(falls, magnitude_of(x), words(kAlmost128));
  const Vector special = Q6_V_vmux_QVV(vanishes, words(kNanBits), a);
  const Vector result = Q6_V_vmux_QVV(is_above(words(kInfinityBits), magnitude_of(a)),
                                      Q6_V_vor_VV(Q6_V_vand_QnV(vanishes, product), sign_of(a)), special);
  return Q6_V_vmux_QVV(is_above(magnitude_of(x), words(kInfinityBits)), x, result);
}

template <FloatPairs::Function kFunction>
[[gnu::always_inline]] inline Vector combine(Vector a, Vector b) {
  using enum FloatPairs::Function;
  if constexpr (kFunction == kAdd) return add_floats(a, b);
  if constexpr (kFunction == kSubtract) return add_floats(a, Q6_V_vxor_VV(b, words(INT32_MIN)));
  if constexpr (kFunction == kMultiply) return multiply_floats(a, b);
  return times_sigmoid(a, b);
}

template <FloatPairs::Function kFunction>
[[gnu::noinline]] void combine_run(const uint8_t* __restrict a, const uint8_t* __restrict b, uint32_t b_step,
                                   uint8_t* __restrict output, uint32_t bytes) {
  // The gate's loop is too long for the compiler to overlap its turns, so each has two vectors.
  constexpr uint32_t kTogether = kFunction == FloatPairs::Function::kGate ? 2 : 1;
#pragma nounroll
  for (uint32_t left = bytes / (kTogether * kVectorBytes); left > 0; --left) {
    Vector results[kTogether];
#pragma unroll
    for (uint32_t i = 0; i < kTogether; ++i, a += kVectorBytes, b += b_step)
      results[i] = combine<kFunction>(load(a), load(b));
#pragma unroll
    for (uint32_t i = 0; i < kTogether; ++i, output += kVectorBytes) store(output, results[i]);
  }
#pragma nounroll
  for (uint32_t done = 0, rest = bytes % (kTogether * kVectorBytes); done < rest;
       done += kVectorBytes, b += b_step)
    store_first(output + done, combine<kFunction>(load(a + done), load(b)), rest - done);
}

float power_of_two(int32_t exponent) {
  return __builtin_bit_cast(float, (exponent + kExponentBias) << kFractionBits);
}

// The DSP's scalar unit has floats, but neither roots nor division.
float reciprocal_root(float x) {
  constexpr int32_t kFirstGuess = 0x5F375A86;
  auto root = __builtin_bit_cast(float, kFirstGuess - (__builtin_bit_cast(int32_t, x) >> 1));
  for (int step = 0; step < 3; ++step) root += root * (0.5F - 0.5F * (x * root) * root);
  return root;
}

// The bits of what a row is multiplied by. Its squares are summed in fixed point, relative to the largest.
int32_t normalizing_factor(const RmsNorm& norm, const uint8_t* row) {
  const auto for_each_vector = [&](const auto& visit) {
    const uint32_t whole = norm.length / kWordLanes;
    for (uint32_t i = 0; i < whole; ++i) visit(magnitude_of(load(row + i * kVectorBytes)));
    visit(magnitude_of(load_reals(row + whole * kVectorBytes, norm.length % kWordLanes)));
  };
  Vector tops = Q6_V_vzero();
  for_each_vector([&](Vector magnitudes) { tops = larger(tops, magnitudes); });
  const int32_t top = fold_lanes<kWordLanes>(tops, larger)[0];
  if (top >= kInfinityBits) return top == kInfinityBits ? 0 : kNanBits;

  // No less than that of epsilon's root, so that scaling epsilon cannot overflow.
  const int32_t of_epsilon =
      ((__builtin_bit_cast(int32_t, norm.epsilon) >> kFractionBits) + kExponentBias) / 2;
  const int32_t of_top = top >> kFractionBits > 0 ? top >> kFractionBits : 1;
  const int32_t exponent = norm.epsilon > 0 && of_epsilon > of_top ? of_epsilon : of_top;
  constexpr int32_t kLowBits = 13;
  Vector high = Q6_V_vzero();
  Vector low = Q6_V_vzero();
  for_each_vector([&](Vector magnitudes) {
    const Parts parts = Parts::of(magnitudes);
    const Vector fixed = shift_down(parts.mantissa, minus(words(exponent), parts.exponent));
    const Vector square = multiply_q31(fixed, fixed);
    high = Q6_Vw_vasracc_VwVwR(high, square, kLowBits);
    low = plus(low, Q6_V_vand_VV(square, words((1 << kLowBits) - 1)));
  });
  // Summing the lanes takes five more bits, which `high` gives to `low`.
  constexpr int32_t kLaneBits = 5;
  low = Q6_Vw_vaslacc_VwVwR(low, Q6_V_vand_VV(high, words((1 << kLaneBits) - 1)), kLowBits);
  const auto total = [](Vector lanes) {
    return static_cast<float>(static_cast<uint32_t>(fold_lanes<kWordLanes>(lanes, plus)[0]));
  };
  const float squares =
      total(Q6_Vuw_vlsr_VuwR(high, kLaneBits)) * power_of_two(kLowBits + kLaneBits) + total(low);

  // In two factors, as one may lie outside the normal numbers.
  const float first = power_of_two((kExponentBias - exponent) / 2);
  const float second = power_of_two(kExponentBias - exponent - (kExponentBias - exponent) / 2);
  const float mean =
      squares * 0x1p-29F * norm.reciprocal_length + norm.epsilon * first * second * first * second;
  return mean > 0 ? __builtin_bit_cast(int32_t, reciprocal_root(mean) * first * second) : kInfinityBits;
}

}  // namespace

void run(const FloatPairs& pairs, const Worker& worker) {
  using enum FloatPairs::Function;
  const auto kernel = pairs.function == kAdd        ? combine_run<kAdd>
                      : pairs.function == kSubtract ? combine_run<kSubtract>
                      : pairs.function == kMultiply ? combine_run<kMultiply>
                                                    : combine_run<kGate>;
  const uint32_t row_bytes = pairs.length * sizeof(float);
  // With few rows, every worker takes a part of each.
  const bool splits_rows = pairs.rows < worker.count;
  const Share rows = splits_rows ? Share{0, pairs.rows} : worker.share(pairs.rows);
  const Share vectors = splits_rows ? worker.share(vectors_for(row_bytes)) : Share{0, vectors_for(row_bytes)};
  if (vectors.begin == vectors.end) return;
  const uint32_t begin = vectors.begin * kVectorBytes;
  const uint32_t bytes = least(vectors.end * kVectorBytes, row_bytes) - begin;
  const bool b_is_row = pairs.b_is_row != 0;
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    const uint32_t offset = row * row_bytes + begin;
    kernel(worker.at(pairs.a) + offset, worker.at(pairs.b) + (b_is_row ? begin : 0),
           b_is_row ? kVectorBytes : 0, worker.at(pairs.output) + offset, bytes);
  }
}

void run(const RmsNorm& norm, const Worker& worker) {
  const uint32_t row_bytes = norm.length * sizeof(float);
  const Share rows = worker.share(norm.rows);
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    const uint8_t* input = worker.at(norm.input) + row * row_bytes;
    const Vector factor = words(normalizing_factor(norm, input));
    combine_run<FloatPairs::Function::kMultiply>(input, reinterpret_cast<const uint8_t*>(&factor), 0,
                                                 worker.at(norm.output) + row * row_bytes, row_bytes);
  }
}

}  // namespace staffa::dsp
