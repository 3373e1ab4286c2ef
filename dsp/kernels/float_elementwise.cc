// Element-wise work on float32, and the RMS norm.
#include "kernels/soft_functions.h"

namespace staffa::dsp {
namespace {

[[gnu::always_inline]] inline Vector times_sigmoid(Vector a, Vector x) {
  const auto [power, halvings] = Decay::of(x);
  const Vector rising = reciprocal_of(plus(words(1 << 29), shift_down(power, plus(halvings, words(1)))));

  const HVX_VectorPred falls = is_negative(x);
  const Parts factor = Parts::of(magnitude_of(a));
  const Vector product = to_magnitude(
      {multiply_q31(multiply_q31(factor.mantissa, Q6_V_vmux_QVV(falls, power, words(1 << 30))), rising),
       minus(plus(factor.exponent, words(2)), Q6_V_vand_QV(falls, halvings))});
  // Further out the sigmoid is 0 or 1, and infinity times 0 is no number.
  const HVX_VectorPred vanishes = Q6_Q_vcmp_gtand_QVwVw(falls, magnitude_of(x), words(Decay::kLargest));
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

// Rows that are multiplied by their factors and by one row of scales.
template <uint32_t kRows>
struct ScaledRows {
  const uint8_t* input;
  const uint8_t* scales;
  uint8_t* output;
  uint32_t bytes;
  int32_t factors[kRows];
};

// A row with any other factor is rare: it is not finite, or it may have subnormal numbers that count.
bool is_ordinary(int32_t factor) { return factor > 0x30000000 && factor < 0x50000000; }

// The rows are aligned, and the scales are finite. Each result is rounded once, and ties away from zero.
template <uint32_t kRows>
[[gnu::noinline]] void scale_quickly(const ScaledRows<kRows>& rows) {
  const auto parts_of = [](Vector x) { return Parts::of(magnitude_of(x)); };
  Parts factors[kRows];
#pragma unroll
  for (uint32_t r = 0; r < kRows; ++r) {
    factors[r] = parts_of(words(rows.factors[r]));
    factors[r].exponent = plus(factors[r].exponent, words(1 - 2 * kExponentBias));
  }
  const uint32_t vectors = rows.bytes / kVectorBytes;
  const auto* __restrict input = reinterpret_cast<const Vector*>(rows.input);
  const auto* __restrict scales = reinterpret_cast<const Vector*>(rows.scales);
  auto* __restrict output = reinterpret_cast<Vector*>(rows.output);
#pragma nounroll
  for (uint32_t left = vectors; left > 0; --left, ++input, ++scales, ++output) {
    const Parts scale = parts_of(*scales);
    Vector results[kRows];
#pragma unroll
    for (uint32_t r = 0; r < kRows; ++r) {
      const Vector x = input[r * vectors];
      const Parts own = parts_of(x);
      const auto [mantissa, exponent] =
          Parts{multiply_q31(multiply_q31(own.mantissa, factors[r].mantissa), scale.mantissa),
                plus(plus(own.exponent, scale.exponent), factors[r].exponent)}
              .normalized();
      // The leading bit of a normal number adds one to the exponent.
      const Vector stored = larger(exponent, Q6_V_vzero());
      const Vector doubled = shift_down(mantissa, larger(minus(words(6), exponent), words(6)));
      const Vector bits =
          Q6_Vw_vaslacc_VwVwR(Q6_Vw_vavg_VwVw_rnd(doubled, Q6_V_vzero()), stored, kFractionBits);
      const Vector magnitude = Q6_V_vmux_QVV(is_above(exponent, words(253)), words(kInfinityBits), bits);
      results[r] = Q6_V_vor_VV(Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(mantissa, Q6_V_vzero()), mantissa, magnitude),
                               sign_of(Q6_V_vxor_VV(x, *scales)));
    }
#pragma unroll
    for (uint32_t r = 0; r < kRows; ++r) output[r * vectors] = results[r];
  }
}

[[gnu::noinline]] void scale_slowly(const ScaledRows<1>& row) {
#pragma nounroll
  for (uint32_t done = 0; done < row.bytes; done += kVectorBytes) {
    const Vector normal = multiply_floats(load(row.input + done), words(row.factors[0]));
    store_first(row.output + done, multiply_floats(normal, load(row.scales + done)), row.bytes - done);
  }
}

bool are_finite(const Vector* reals, uint32_t vectors) {
  Vector tops = Q6_V_vzero();
  for (uint32_t i = 0; i < vectors; ++i) tops = larger(tops, magnitude_of(reals[i]));
  return fold_lanes<kWordLanes>(tops, larger)[0] < kInfinityBits;
}

void normalize_and_scale(const RmsNorm& norm, const Worker& worker, Share share) {
  constexpr uint32_t kTogether = 4;
  const uint32_t bytes = norm.length * sizeof(float);
  const uint8_t* scales = worker.at(norm.scales);
  const bool may_be_quick = are_aligned(worker.at(norm.input), scales, worker.at(norm.output), bytes) &&
                            are_finite(worker.at<Vector>(norm.scales), bytes / kVectorBytes);
  for (uint32_t row = share.begin; row < share.end; row += kTogether) {
    ScaledRows<kTogether> rows{worker.at(norm.input) + row * bytes, scales,
                               worker.at(norm.output) + row * bytes, bytes};
    const uint32_t count = least(share.end - row, kTogether);
    bool are_quick = may_be_quick && count == kTogether;
#pragma nounroll
    for (uint32_t r = 0; r < count; ++r) {
      rows.factors[r] = normalizing_factor(norm, rows.input + r * bytes);
      are_quick = are_quick && is_ordinary(rows.factors[r]);
    }
    if (are_quick) scale_quickly(rows);
#pragma nounroll
    for (uint32_t r = 0; !are_quick && r < count; ++r) {
      const ScaledRows<1> one{
          rows.input + r * bytes, scales, rows.output + r * bytes, bytes, {rows.factors[r]}};
      may_be_quick&& is_ordinary(one.factors[0]) ? scale_quickly(one) : scale_slowly(one);
    }
  }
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
  if (norm.has_scales != 0) return normalize_and_scale(norm, worker, rows);
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    const uint8_t* input = worker.at(norm.input) + row * row_bytes;
    const Vector factor = words(normalizing_factor(norm, input));
    combine_run<FloatPairs::Function::kMultiply>(input, reinterpret_cast<const uint8_t*>(&factor), 0,
                                                 worker.at(norm.output) + row * row_bytes, row_bytes);
  }
}

}  // namespace staffa::dsp
