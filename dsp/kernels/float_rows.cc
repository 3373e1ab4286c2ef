// Moves rows of float32: into a cache of halves, by their indices, and round in pairs.
#include "kernels/halves.h"

namespace staffa::dsp {
namespace {

// Each result is in a word. It rounds half to even, into subnormal numbers and infinity too.
[[gnu::always_inline]] inline Vector to_halves(Vector reals) {
  constexpr int32_t kLeastNormal = kExponentBias - 14;
  constexpr int32_t kDrop = kFractionBits - kHalfFractionBits;
  const Vector magnitudes = magnitude_of(reals);
  const Vector exponent = smaller(Q6_Vuw_vlsr_VuwR(magnitudes, kFractionBits), words(kLeastNormal));
  const Vector bits = minus(magnitudes, Q6_Vw_vasl_VwR(minus(exponent, words(1)), kFractionBits));
  const Vector drop = smaller(minus(words(kLeastNormal + kDrop), exponent), words(31));
  const Vector is_odd = Q6_V_vand_VV(Q6_Vw_vlsr_VwVw(bits, drop), words(1));
  const Vector under_half = Q6_Vw_vlsr_VwVw(words(INT32_MAX), minus(words(32), drop));
  const Vector rounded = Q6_Vw_vlsr_VwVw(plus(plus(bits, under_half), is_odd), drop);
  const Vector half = Q6_V_vmux_QVV(is_above(magnitudes, words(kInfinityBits)), words(0x7E00),
                                    smaller(rounded, words(kHalfInfinityBits)));
  return Q6_V_vor_VV(half, Q6_V_vand_QV(is_negative(reals), words(0x8000)));
}

[[gnu::always_inline]] inline Vector load_as_halves(const uint8_t* reals) {
  return Q6_Vh_vpacke_VwVw(to_halves(load(reals + kVectorBytes)), to_halves(load(reals)));
}

// False, with a fault, for an index that names no row.
bool names_a_row(int64_t index, uint32_t rows, const Worker& worker) {
  if (static_cast<uint64_t>(index) < rows) return true;
  *worker.fault = {true, index};
  return false;
}

// Both numbers of a pair get the exponent of the larger.
[[gnu::always_inline]] inline VectorPair rotated(Vector a, Vector b, Vector cosines, Vector sines) {
  const Parts first = Parts::of(magnitude_of(a));
  const Parts second = Parts::of(magnitude_of(b));
  const Vector top = plus(larger(first.exponent, second.exponent), words(1));
  const Vector x = with_signs(shift_down(first.mantissa, minus(top, first.exponent)), a);
  const Vector y = with_signs(shift_down(second.mantissa, minus(top, second.exponent)), b);
  const Vector exponent = plus(top, words(31 - RotatePairs::kTurnBits));
  const Vector poison = Q6_V_vand_QV(is_above(top, words(255)), words(kNanBits));
  const auto result = [&](Vector sum) { return Q6_V_vor_VV(to_float(sum, exponent), poison); };
  return Q6_W_vcombine_VV(result(plus(multiply_q31(x, sines), multiply_q31(y, cosines))),
                          result(minus(multiply_q31(x, cosines), multiply_q31(y, sines))));
}

// Up to 32 pairs of each of a token's heads. Unless they are interleaved, their numbers lie `apart`.
template <bool kInterleaved, bool kWhole>
[[gnu::noinline]] void rotate_heads(const uint8_t* __restrict input, uint8_t* __restrict output,
                                    uint32_t heads, uint32_t row_bytes, uint32_t apart, uint32_t pairs,
                                    Vector cosines, Vector sines) {
  const uint32_t bytes = kWhole ? kVectorBytes : pairs * 4;
  const auto turn = [&](const uint8_t* from) __attribute__((always_inline)) -> VectorPair {
    if constexpr (!kInterleaved) return rotated(load(from), load(from + apart), cosines, sines);
    const VectorPair given = Q6_W_vdeal_VVR(load(from + kVectorBytes), load(from), -4);
    const VectorPair dealt = rotated(Q6_V_lo_W(given), Q6_V_hi_W(given), cosines, sines);
    return Q6_W_vshuff_VVR(Q6_V_hi_W(dealt), Q6_V_lo_W(dealt), -4);
  };
  const auto put = [&](uint8_t* to, VectorPair result) __attribute__((always_inline)) {
    if constexpr (kInterleaved) return store_two(to, Q6_V_lo_W(result), Q6_V_hi_W(result), 2 * bytes);
    store_first(to, Q6_V_lo_W(result), bytes);
    store_first(to + apart, Q6_V_hi_W(result), bytes);
  };
  // Two heads fill the packets better.
#pragma nounroll
  for (; kWhole && heads >= 2; heads -= 2, input += 2 * row_bytes, output += 2 * row_bytes) {
    const VectorPair results[2] = {turn(input), turn(input + row_bytes)};
    put(output, results[0]);
    put(output + row_bytes, results[1]);
  }
#pragma nounroll
  for (; heads > 0; --heads, input += row_bytes, output += row_bytes) put(output, turn(input));
}

}  // namespace

void run(const StoreHalves& command, const Worker& worker) {
  const StoreHalves store = command;
  const uint8_t* const indices = worker.at(store.indices);
  uint8_t* const cache = worker.at(store.cache);
  const auto row_for = [&](uint32_t row) -> uint8_t* {
    const int64_t index = store.has_long_indices != 0 ? reinterpret_cast<const int64_t*>(indices)[row]
                                                      : reinterpret_cast<const int32_t*>(indices)[row];
    return names_a_row(index, store.cache_rows, worker)
               ? cache + static_cast<uint32_t>(index) * store.row_stride
               : nullptr;
  };
  if (worker.index == 0) *worker.at<uint32_t>(store.receipt) = store.count;
  const Share rows = worker.share(store.count);
  const uint8_t* input = worker.at(store.input) + rows.begin * store.length * 4;
  // A transposed cache is written as rows of one number.
  if (store.length == 1) {
    for (uint32_t first = rows.begin; first < rows.end; first += kHalfLanes, input += 2 * kVectorBytes) {
      const Vector halves = load_as_halves(input);
      for (uint32_t i = 0; i < least(rows.end - first, kHalfLanes); ++i) {
        uint8_t* place = row_for(first + i);
        if (place == nullptr) return;
        *reinterpret_cast<uint16_t*>(place) = reinterpret_cast<const uint16_t*>(&halves)[i];
      }
    }
    return;
  }
  for (uint32_t row = rows.begin; row < rows.end; ++row, input += store.length * 4) {
    uint8_t* place = row_for(row);
    if (place == nullptr) return;
#pragma nounroll
    for (uint32_t done = 0; done < store.length * 2; done += kVectorBytes)
      store_first(place + done, load_as_halves(input + 2 * done), store.length * 2 - done);
  }
}

void run(const TakeRows& take, const Worker& worker) {
  const uint32_t row_bytes = take.length * sizeof(float);
  const Share rows = worker.share(take.count);
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    const int32_t index = worker.at<int32_t>(take.indices)[row];
    if (!names_a_row(index, take.input_rows, worker)) return;
    const uint8_t* input = worker.at(take.input) + index * row_bytes;
    uint8_t* output = worker.at(take.output) + row * row_bytes;
    for (uint32_t done = 0; done < row_bytes; done += kVectorBytes)
      store_first(output + done, load(input + done), row_bytes - done);
  }
}

void run(const RotatePairs& rotate, const Worker& worker) {
  const uint32_t row_bytes = rotate.length * sizeof(float);
  const uint32_t pairs = rotate.pairs;
  const bool is_interleaved = rotate.is_interleaved != 0;
  const Share share = worker.share(rotate.batch * rotate.tokens);
  for (uint32_t item = share.begin, token = item % rotate.tokens; item < share.end; ++item) {
    const uint8_t* turns = worker.at(rotate.turns) + token * 2 * pairs * sizeof(int32_t);
    for (uint32_t first = 0; first < pairs; first += kWordLanes) {
      const uint32_t start =
          item * rotate.heads * row_bytes + (rotate.first + (is_interleaved ? 2 : 1) * first) * 4;
      const auto kernel = pairs - first >= kWordLanes
                              ? (is_interleaved ? rotate_heads<true, true> : rotate_heads<false, true>)
                              : (is_interleaved ? rotate_heads<true, false> : rotate_heads<false, false>);
      kernel(worker.at(rotate.input) + start, worker.at(rotate.output) + start, rotate.heads, row_bytes,
             pairs * 4, pairs - first, load(turns + first * 4), load(turns + (pairs + first) * 4));
    }
    if (++token == rotate.tokens) token = 0;
  }
}

}  // namespace staffa::dsp
