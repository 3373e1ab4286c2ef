// Reads and writes chunks of 64 codes, which have 8 bits or 16.
#pragma once

#include "kernels/requantize.h"
#include "kernels/stream.h"

namespace staffa::dsp {

// A 32-bit number for each code of a chunk.
struct Words {
  static Words of(VectorPair pair) { return {Q6_V_lo_W(pair), Q6_V_hi_W(pair)}; }

  Words map(const auto& function) const { return {function(even), function(odd)}; }
  Words zip(const Words& other, const auto& function) const {
    return {function(even, other.even), function(odd, other.odd)};
  }

  Vector even;
  Vector odd;
};

struct CodesIn {
  static CodesIn of(const Operand& operand, const Worker& worker) {
    return {worker.at(operand.codes), operand.is_wide != 0};
  }

  CodesIn operator+(uint32_t count) const { return {bytes + (count << int{is_wide}), is_wide}; }

  // It selects, since a branch would cost more.
  Vector halves() const {
    const Vector stored = load(bytes);
    return Q6_V_vmux_QVV(Q6_Q_vand_VR(Q6_V_vsplat_R(-1), is_wide ? -1 : 0), stored,
                         Q6_V_lo_W(Q6_Wuh_vunpack_Vub(stored)));
  }
  // With zeros after the first `count`.
  Vector halves(uint32_t count) const {
    return Q6_V_vand_QV(first_bytes(2 * least(count, kHalfLanes)), halves());
  }

  Words steps(Vector zero_points) const { return Words::of(Q6_Ww_vsub_VuhVuh(halves(), zero_points)); }

  const uint8_t* bytes;
  bool is_wide;
};

class CodeWriter {
 public:
  CodeWriter(uint8_t* output, const OutputCodes& codes)
      : zero_point_(Q6_V_vsplat_R(codes.zero_point)),
        low_(Q6_Vh_vsplat_R(codes.low)),
        high_(Q6_Vh_vsplat_R(codes.high)),
        output_(output),
        is_wide_(codes.is_wide != 0) {}

  // Writes a chunk at place `at`. It stays within `room` codes, and may spoil those that follow the chunk.
  void write(uint32_t at, const Words& steps, uint32_t room) const {
    store_first(output_ + (at << int{is_wide_}),
                finish(Q6_Vuh_vasr_VwVwR_sat(centre(steps.odd), centre(steps.even), 0)),
                room << int{is_wide_});
  }
  // Writes 1 to 64 codes from 16-bit lanes that hold the zero point already.
  void write_codes(uint32_t at, Vector halves, uint32_t count) const {
    store_prefix(output_ + (at << int{is_wide_}), finish(halves), count << int{is_wide_});
  }

  // The bytes to store for two vectors of steps that follow each other.
  Vector in_order(Vector first, Vector second) const {
    return finish(Q6_Vuh_vpack_VwVw_sat(centre(second), centre(first)));
  }

  Vector limit(Vector halves) const { return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(halves, low_), high_); }

 private:
  Vector centre(Vector steps) const { return Q6_Vw_vadd_VwVw_sat(steps, zero_point_); }
  Vector finish(Vector halves) const {
    halves = limit(halves);
    return Q6_V_vmux_QVV(Q6_Q_vand_VR(Q6_V_vsplat_R(-1), is_wide_ ? -1 : 0), halves,
                         Q6_Vb_vpacke_VhVh(halves, halves));
  }

  Vector zero_point_;
  Vector low_;
  Vector high_;
  uint8_t* output_;
  bool is_wide_;
};

// Writes `steps_at(place)` for this worker's chunks, two at a time, so that one hides the other's waits.
[[gnu::always_inline]] inline void for_each_chunk(const Worker& worker, uint32_t count,
                                                  const CodeWriter& writer, const auto& steps_at) {
  const Share chunks = worker.share(chunks_for(count));
  const uint32_t end = least(chunks.end * kHalfLanes, count);
  uint32_t at = chunks.begin * kHalfLanes;
  for (; at + 3 * kHalfLanes <= end; at += 2 * kHalfLanes) {
    const Words first = steps_at(at);
    const Words second = steps_at(at + kHalfLanes);
    writer.write(at, first, kVectorBytes);
    writer.write(at + kHalfLanes, second, kVectorBytes);
  }
  for (; at < end; at += kHalfLanes) writer.write(at, steps_at(at), end - at);
}

// (codes * (highs * 2^16 + lows) + carry) >> 16, in two multiplies. Only `highs` is signed.
[[gnu::always_inline]] inline Words high_products(Vector codes, Vector highs, Vector lows,
                                                  const auto& add_carry) {
  const Words low = Words::of(Q6_Wuw_vmpy_VuhVuh(codes, lows)).map([&](Vector own) {
    return Q6_Vh_vshuffo_VhVh(Q6_V_vzero(), add_carry(own));
  });
  return Words::of(Q6_Ww_vmpyacc_WwVhVuh(Q6_W_vcombine_VV(low.odd, low.even), highs, codes));
}

// The codes for two chunks of words, which have `shift` more bits, up to 15.
template <bool kWide>
auto narrowed(const Words& first, const Words& second, int32_t shift) {
  if constexpr (kWide) {
    return Halves{Q6_Vuh_vasr_VwVwR_sat(first.odd, first.even, shift),
                  Q6_Vuh_vasr_VwVwR_sat(second.odd, second.even, shift)};
  } else {
    return Q6_Vub_vpack_VhVh_sat(Q6_Vh_vasr_VwVwR_sat(second.odd, second.even, shift),
                                 Q6_Vh_vasr_VwVwR_sat(first.odd, first.even, shift));
  }
}

// One Rescale for all lanes.
class Rescaler {
 public:
  explicit Rescaler(const Rescale& factor)
      : multiplier_(Q6_V_vsplat_R(factor.multiplier)),
        least_(Q6_V_vsplat_R(factor.shift > 0 ? -kShiftedLimit : INT32_MIN)),
        most_(Q6_V_vsplat_R(factor.shift > 0 ? kShiftedLimit : INT32_MAX)),
        shift_(factor.shift) {}

  Vector operator()(Vector sums) const {
    return multiply_q31(Q6_Vw_vasl_VwR(Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(sums, least_), most_), shift_),
                        multiplier_);
  }

 private:
  Vector multiplier_;
  Vector least_;
  Vector most_;
  int32_t shift_;
};

// Rounds half up.
inline Vector rounded_shift(Vector words, int32_t bits) {
  return Q6_Vw_vasr_VwR(Q6_Vw_vadd_VwVw(words, Q6_V_vsplat_R(1 << (bits & 31) >> 1)), bits);
}

// (low + 256 * high) >> drop, for a `drop` of up to 16.
inline Vector join_planes(Vector low, Vector high, int32_t drop) {
  const int32_t early = drop < 8 ? drop : 8;
  return Q6_Vw_vasr_VwR(Q6_Vw_vaslacc_VwVwR(Q6_Vw_vasr_VwR(low, early), high, 8 - early), drop - early);
}

// The sum of a convolution, less its dropped bits. `low` has the products of the input's low bytes
// with each plane of the weights, and `high` those of its high bytes. `lowest_mask` is 0 where the product of
// the two low bytes is left out.
template <bool kWideInput, bool kWideWeights>
[[gnu::always_inline]] inline Vector join_products(const Vector* low, const Vector* high, int32_t drop,
                                                   int32_t lowest_mask) {
  if constexpr (kWideInput && kWideWeights) {
    return Q6_Vw_vaslacc_VwVwR(
        join_planes(Q6_V_vand_VV(low[0], Q6_V_vsplat_R(lowest_mask)), Q6_Vw_vadd_VwVw(low[1], high[0]), drop),
        high[1], 16 - drop);
  }
  if constexpr (!kWideInput && !kWideWeights) return low[0];
  return Q6_Vw_vaslacc_VwVwR(Q6_Vw_vasr_VwR(low[0], drop), kWideInput ? high[0] : low[1], 8 - drop);
}

// Every lane gets the sum of all.
inline Vector add_lanes(Vector words) {
#pragma unroll
  for (int turn = 4; turn < int{kVectorBytes}; turn *= 2)
    words = Q6_Vw_vadd_VwVw(words, Q6_V_vror_VR(words, turn));
  return words;
}

inline uint32_t first_word(Vector words) { return static_cast<uint32_t>(Q6_R_vextract_VR(words, 0)); }

template <int kLaneBytes>
void fold_pairs(const Vector* __restrict from, Vector* __restrict to, uint32_t pairs, const auto& combine) {
#pragma clang loop unroll(disable)
  for (uint32_t i = 0; i < pairs; ++i) {
    const VectorPair dealt = Q6_W_vdeal_VVR(from[2 * i + 1], from[2 * i], -kLaneBytes);
    to[i] = combine(Q6_V_lo_W(dealt), Q6_V_hi_W(dealt));
  }
}

// Combines the lanes of each of `count` vectors, and returns where the results lie, one to a lane. Each pass
// joins neighbouring lanes and two vectors, so that all passes together cost little more than one.
template <int kLaneBytes>
const Vector* fold_lanes(Vector* vectors, Vector* spare, uint32_t count, const auto& combine) {
#pragma clang loop unroll(disable)
  for (uint32_t lanes = kVectorBytes / kLaneBytes; lanes > 1; lanes /= 2) {
    count = (count + 1) / 2;
    fold_pairs<kLaneBytes>(vectors, spare, count, combine);
    Vector* const folded = spare;
    spare = vectors;
    vectors = folded;
  }
  return vectors;
}

}  // namespace staffa::dsp
