// Softmax. Short lines lie side by side in the lanes; a long one runs along them.
#include "kernels/long_arithmetic.h"
#include "kernels/requantize.h"

namespace staffa::dsp {
namespace {

// The 24-bit exponentials of 128 distances from the largest code.
class Exponentials {
 public:
  explicit Exponentials(const Vector* planes)
      : planes_{ByteTable(planes), ByteTable(planes + 2), ByteTable(planes + 4)} {}

  Vector plane(uint32_t index, Vector distances) const { return planes_[index](distances); }

  // Lane l of `words[j]` is for byte 4l + j.
  void look_up(Vector distances, Vector (&words)[4]) const {
    const VectorPair low = Q6_Wb_vshuffoe_VbVb(plane(1, distances), plane(0, distances));
    const VectorPair high = Q6_Wuh_vzxt_Vub(plane(2, distances));
    const VectorPair even = Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(high), Q6_V_lo_W(low));
    const VectorPair odd = Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(high), Q6_V_hi_W(low));
    words[0] = Q6_V_lo_W(even);
    words[1] = Q6_V_lo_W(odd);
    words[2] = Q6_V_hi_W(even);
    words[3] = Q6_V_hi_W(odd);
  }

  Vector codes(Vector distances, const Vector (&factors)[4], const CodePacker& packer) const {
    Vector steps[4];
    look_up(distances, steps);
#pragma unroll
    for (uint32_t j = 0; j < 4; ++j) steps[j] = multiply_q31(steps[j], factors[j]);
    return packer.interleaved(steps);
  }

 private:
  ByteTable planes_[Softmax::kPlanes];
};

// Long division in every lane. A sum has 24 to 31 bits, and the quotient at most 24.
Vector divide(uint64_t numerator, Vector sums) {
  constexpr int kBits = 24;
  Vector rest = Q6_V_vsplat_R(static_cast<int32_t>(numerator >> kBits));
  Vector quotient = Q6_V_vzero();
  const Vector one = Q6_V_vsplat_R(1);
  for (int bit = kBits - 1; bit >= 0; --bit) {
    rest = Q6_Vw_vadd_VwVw(Q6_Vw_vadd_VwVw(rest, rest),
                           Q6_V_vsplat_R(static_cast<int32_t>(numerator >> bit & 1)));
    const HVX_VectorPred is_short = Q6_Q_vcmp_gt_VuwVuw(sums, rest);
    rest = Q6_Vw_condnac_QnVwVw(is_short, rest, sums);
    quotient = Q6_Vw_condacc_QnVwVw(is_short, Q6_Vw_vadd_VwVw(quotient, quotient), one);
  }
  return quotient;
}

class Normalizer {
 public:
  Normalizer(const Softmax& softmax, const Worker& worker)
      : exp_(worker.at<Vector>(softmax.exp)),
        packer_(softmax.codes),
        numerator_(uint64_t{softmax.numerator_high} << 32 | softmax.numerator_low) {}

  void across(const uint8_t* input, uint8_t* output, uint32_t end, uint32_t step, uint32_t width) const {
    Vector largest = Q6_V_vzero();
    for (uint32_t at = 0; at < end; at += step) largest = Q6_Vub_vmax_VubVub(largest, load(input + at));
    Vector sums[4]{};
    for (uint32_t at = 0; at < end; at += step) {
      Vector words[4];
      exp_.look_up(Q6_Vb_vsub_VbVb(largest, load(input + at)), words);
#pragma unroll
      for (uint32_t j = 0; j < 4; ++j) sums[j] = Q6_Vw_vadd_VwVw(sums[j], words[j]);
    }
#pragma unroll
    for (Vector& sum : sums) sum = divide(numerator_, sum);
    for (uint32_t at = 0; at < end; at += step) {
      store_prefix(output + at, exp_.codes(Q6_Vb_vsub_VbVb(largest, load(input + at)), sums, packer_), width);
    }
  }

  void along(const uint8_t* input, uint8_t* output, uint32_t length) const {
    const auto within = [&](uint32_t at, Vector bytes) {
      return Q6_V_vand_QV(first_bytes(least(length - at, kVectorBytes)), bytes);
    };
    Vector largest = Q6_V_vzero();
    for (uint32_t at = 0; at < length; at += kVectorBytes) {
      largest = Q6_Vub_vmax_VubVub(largest, within(at, load(input + at)));
    }
    for (int turn = 1; turn < int{kVectorBytes}; turn *= 2) {
      largest = Q6_Vub_vmax_VubVub(largest, Q6_V_vror_VR(largest, turn));
    }
    uint64_t sum = 0;
#pragma unroll
    for (uint32_t plane = 0; plane < Softmax::kPlanes; ++plane) {
      Vector total = Q6_V_vzero();
      for (uint32_t at = 0; at < length; at += kVectorBytes) {
        total = Q6_Vuw_vrmpyacc_VuwVubRub(
            total, within(at, exp_.plane(plane, Q6_Vb_vsub_VbVb(largest, load(input + at)))), 0x01010101);
      }
      for (int turn = 4; turn < int{kVectorBytes}; turn *= 2) {
        total = Q6_Vw_vadd_VwVw(total, Q6_V_vror_VR(total, turn));
      }
      sum += uint64_t{static_cast<uint32_t>(Q6_R_vextract_VR(total, 0))} << (8 * plane);
    }
    const Vector factor = Q6_V_vsplat_R(static_cast<int32_t>(long_quotient(numerator_, sum)));
    for (uint32_t at = 0; at < length; at += kVectorBytes) {
      store_first(
          output + at,
          exp_.codes(Q6_Vb_vsub_VbVb(largest, load(input + at)), {factor, factor, factor, factor}, packer_),
          length - at);
    }
  }

 private:
  Exponentials exp_;
  CodePacker packer_;
  uint64_t numerator_;
};

}  // namespace

void run(const Softmax& softmax, const Worker& worker) {
  const Normalizer normalizer(softmax, worker);
  const Lines lines = softmax.lines;
  const uint32_t end = lines.length * lines.inner;
  for_each_row(worker, lines.outer, vectors_for(lines.inner), [&](uint32_t, uint32_t outer, uint32_t chunk) {
    const uint32_t start = outer * end + chunk * kVectorBytes;
    const uint8_t* input = worker.at(lines.input) + start;
    uint8_t* output = worker.at(softmax.output) + start;
    if (lines.inner == 1) return normalizer.along(input, output, lines.length);
    normalizer.across(input, output, end, lines.inner,
                      least(lines.inner - chunk * kVectorBytes, kVectorBytes));
  });
}

}  // namespace staffa::dsp
