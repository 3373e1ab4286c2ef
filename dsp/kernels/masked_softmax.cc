// Softmax on float32, after a scale and a mask.
#include "kernels/halves.h"
#include "kernels/soft_functions.h"

namespace staffa::dsp {
namespace {

constexpr int32_t kLowestBits = kInfinityBits | INT32_MIN;

// The first 32 halves of a vector.
Vector widened(Vector halves) {
  const Vector given = Q6_V_lo_W(Q6_Wuw_vunpack_Vuh(halves));
  const HalfParts parts = HalfParts::of(given);
  const Vector exponent = Q6_V_vand_VV(parts.exponent, words(UINT16_MAX));
  const Vector special =
      Q6_V_vor_VV(Q6_Vw_vasl_VwR(HalfParts::magnitude_of(given), 13), words(kInfinityBits));
  const Vector magnitudes =
      Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(exponent, words(kSpecialHalfExponent)), special,
                    to_float(parts.mantissa, plus(exponent, words(157 - HalfParts::kBias))));
  return Q6_V_vor_VV(magnitudes, sign_of(Q6_Vw_vasl_VwR(given, 16)));
}

// Integers in the order of the numbers, and back.
Vector in_order(Vector reals) {
  return Q6_V_vxor_VV(reals, Q6_V_vand_QV(is_negative(reals), words(INT32_MAX)));
}

void soften_row(const MaskedSoftmax& softmax, const uint8_t* input, const uint8_t* mask, Vector* line,
                uint8_t* output) {
  const uint32_t bytes = softmax.length * sizeof(float);
  const uint32_t vectors = vectors_for(bytes);
  const Vector scale = words(__builtin_bit_cast(int32_t, softmax.scale));
  Vector tops = words(INT32_MIN);
  for (uint32_t i = 0; i < vectors; ++i) {
    Vector x = multiply_floats(load(input + i * kVectorBytes), scale);
    if (mask != nullptr) {
      const Vector given = load(mask + i * kWordLanes * softmax.mask_element_bytes);
      x = add_floats(x, softmax.mask_element_bytes == 2 ? widened(given) : given);
    }
    line[i] =
        Q6_V_vmux_QVV(first_bytes(least(bytes - i * kVectorBytes, kVectorBytes)), x, words(kLowestBits));
    tops = larger(tops, in_order(line[i]));
  }
  const Vector lowering = Q6_V_vxor_VV(in_order(fold_lanes<kWordLanes>(tops, larger)), words(INT32_MIN));

  // The powers are summed in Q30, in two halves.
  constexpr int32_t kLowBits = 15;
  Vector high = Q6_V_vzero();
  Vector low = Q6_V_vzero();
  Vector distances = Q6_V_vzero();
#pragma nounroll
  for (uint32_t i = 0; i < vectors; ++i) {
    const Vector distance = magnitude_of(add_floats(line[i], lowering));
    distances = larger(distances, distance);
    const auto [power, halvings] = Decay::of(distance);
    line[i] = to_magnitude({power, minus(words(kExponentBias), halvings)});
    const Vector fixed = shift_down(power, halvings);
    high = Q6_Vw_vasracc_VwVwR(high, fixed, kLowBits);
    low = plus(low, Q6_V_vand_VV(fixed, words((1 << kLowBits) - 1)));
  }
  uint64_t total = 0;
  for (uint32_t lane = 0; lane < kWordLanes; ++lane)
    total += (uint64_t{static_cast<uint32_t>(high[lane])} << kLowBits) + static_cast<uint32_t>(low[lane]);
  const float sum = static_cast<float>(total) * 0x1p-30F;
  const float root = reciprocal_root(sum);
  const float inverse = root * root * (2 - sum * root * root);
  const bool is_spoilt = fold_lanes<kWordLanes>(distances, larger)[0] > kInfinityBits;
  const Vector factor = words(is_spoilt ? kNanBits : __builtin_bit_cast(int32_t, inverse));
#pragma nounroll
  for (uint32_t i = 0; i < vectors; ++i)
    store_first(output + i * kVectorBytes, multiply_floats(line[i], factor), bytes - i * kVectorBytes);
}

}  // namespace

void run(const MaskedSoftmax& softmax, const Worker& worker) {
  const uint32_t row_bytes = softmax.length * sizeof(float);
  Vector* line = worker.at<Vector>(softmax.lines) + worker.index * vectors_for(row_bytes);
  for_each_row(worker, softmax.batch * softmax.heads, softmax.tokens,
               [&](uint32_t row, uint32_t matrix, uint32_t token) {
                 const uint8_t* mask = nullptr;
                 if (softmax.mask_element_bytes != 0) {
                   mask = worker.at(softmax.mask) +
                          softmax.mask_rows.row_for(matrix / softmax.heads, matrix % softmax.heads, token) *
                              softmax.length * softmax.mask_element_bytes;
                 }
                 soften_row(softmax, worker.at(softmax.input) + row * row_bytes, mask, line,
                            worker.at(softmax.output) + row * row_bytes);
               });
}

}  // namespace staffa::dsp
