// The loops on integers are plain C++, of which the compiler makes vector code for each target.
#include "backends/cpu/simd/attention.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/attention.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

template <int kKeys>
HWY_INLINE void score_some(const float* query, const float* keys, int64_t stride, int64_t length,
                           float* scores) {
  const FloatTag d;
  FloatVector sums[kKeys];
  STAFFA_UNROLL for (FloatVector& sum : sums) sum = hn::Zero(d);
  for_each_vector(length, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const FloatVector x = load_first(d, query + i, lanes);
    STAFFA_UNROLL for (int k = 0; k < kKeys; ++k) sums[k] =
        hn::MulAdd(x, load_first(d, keys + k * stride + i, lanes), sums[k]);
  });
  STAFFA_UNROLL for (int k = 0; k < kKeys; ++k) scores[k] = hn::GetLane(hn::SumOfLanes(d, sums[k]));
}

void score_floats(const float* query, const HeadRows& keys, float* scores) {
  const auto [first, stride, count, length] = keys;
  const auto* rows = reinterpret_cast<const float*>(first);
  int64_t key = 0;
  for (; key + 4 <= count; key += 4) score_some<4>(query, rows + key * stride, stride, length, scores + key);
  for (; key < count; ++key) score_some<1>(query, rows + key * stride, stride, length, scores + key);
}

template <int kVectors>
HWY_INLINE void mix_some(const float* weights, const HeadRows& values, int64_t at, int64_t lanes,
                         float* output) {
  const FloatTag d;
  FloatVector sums[kVectors];
  STAFFA_UNROLL for (FloatVector& sum : sums) sum = hn::Zero(d);
  const float* row = reinterpret_cast<const float*>(values.first) + at;
  for (int64_t key = 0; key < values.count; ++key) {
    const FloatVector weight = hn::Set(d, weights[key]);
    STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
        hn::MulAdd(weight, load_first(d, row + key * values.stride + v * kLanes, lanes), sums[v]);
  }
  STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) store_first(sums[v], d, output + at + v * kLanes, lanes);
}

void mix_value_floats(const float* weights, const HeadRows& values, float* output) {
  int64_t at = 0;
  for (; at + 4 * kLanes <= values.length; at += 4 * kLanes) mix_some<4>(weights, values, at, kLanes, output);
  for (; at < values.length; at += kLanes)
    mix_some<1>(weights, values, at, std::min<int64_t>(kLanes, values.length - at), output);
}

// The compiler pairs up products of two signed 16-bit numbers, so wide codes count from their middle.
template <typename Code>
HWY_INLINE void score_with(const int16_t* query, const HeadRows& keys, uint32_t* scores) {
  constexpr int32_t kMiddle = sizeof(Code) > 1 ? 1 << 15 : 0;
  const auto [first, stride, count, length] = keys;
  int32_t of_middle = 0;
  for (int64_t i = 0; i < length; ++i) of_middle += query[i] * kMiddle;
  for (int64_t key = 0; key < count; ++key) {
    const Code* row = reinterpret_cast<const Code*>(first) + key * stride;
    int32_t sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += query[i] * static_cast<int16_t>(row[i] ^ kMiddle);
    scores[key] = static_cast<uint32_t>(sum) + static_cast<uint32_t>(of_middle);
  }
}

void score_codes(const int16_t* query, const HeadRows& keys, bool is_wide, uint32_t* scores) {
  is_wide ? score_with<uint16_t>(query, keys, scores) : score_with<uint8_t>(query, keys, scores);
}

uint32_t weigh(const FixedAttention& attention, int32_t query_shift, uint32_t offset, const uint16_t* bias,
               uint32_t* scores, int64_t count) {
  const FixedAttention::Logits logit = attention.logits(query_shift);
  auto* line = reinterpret_cast<int32_t*>(scores);
  for (int64_t i = 0; i < count; ++i) line[i] = logit(static_cast<int32_t>(scores[i] - offset));
  if (bias != nullptr) {
    for (int64_t i = 0; i < count; ++i) line[i] = FixedAttention::biased(line[i], bias[i]);
  }
  int32_t largest = INT32_MIN;
  for (int64_t i = 0; i < count; ++i) largest = std::max(largest, line[i]);
  int32_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    line[i] = FixedAttention::power(largest - line[i]);
    total += line[i] >> FixedAttention::kTotalDrop;
  }
  const int32_t factor = FixedAttention::weight_factor(total, count);
  uint32_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += line[i] = staffa::multiply_q31(line[i], factor);
  return sum;
}

template <typename Code>
HWY_INLINE void mix_with(const uint32_t* weights, const HeadRows& values, uint32_t* HWY_RESTRICT sums) {
  const auto [first, stride, count, length] = values;
  std::fill_n(sums, length, 0);
  for (int64_t key = 0; key < count; ++key) {
    const Code* row = reinterpret_cast<const Code*>(first) + key * stride;
    const uint32_t weight = weights[key];
    if (weight == 0) continue;
    for (int64_t i = 0; i < length; ++i) sums[i] += weight * row[i];
  }
}

void mix_codes(const uint32_t* weights, const HeadRows& values, bool is_wide, uint32_t* sums) {
  is_wide ? mix_with<uint16_t>(weights, values, sums) : mix_with<uint8_t>(weights, values, sums);
}

void add_attention(Microkernels& kernels) {
  static constexpr AttentionKernels kKernels{score_floats, mix_value_floats, score_codes, weigh, mix_codes};
  kernels.attention = &kKernels;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_attention(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_attention)(kernels);
}
#endif
