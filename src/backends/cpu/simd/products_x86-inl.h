// The inner loops of the matrix product on x86: a row's value is broadcast, and meets the panel's vectors.
// Only products.cc includes it, once for each target.

#include "backends/cpu/simd/multiply_pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
// The widest panel whose tall tile fits in the registers.
constexpr int kTallVectors = kPanelVectors / 2;

// A group of depth fills one lane. Integers only travel as floats, for the reason that `multiply_pairs`
// gives.
template <typename Operand, typename Step>
struct Broadcasting {
  using Lane = float;
  using Sum = Lane;
  static constexpr int64_t kGroup = sizeof(Lane) / sizeof(Operand);
  static constexpr int64_t kElementBytes = sizeof(Operand);
  static constexpr int32_t kCodeOffset = 0;
  static constexpr int kRowMultiple = 1;

  // It only gives each sum a register of its own for the loops, which GCC would otherwise copy or spill.
  template <typename V, int kRows, int kVectors>
  static HWY_INLINE void reorder(V (&tile)[kRows][kVectors]) {
    for_tile<kRows, kVectors>([&](int r, int v) STAFFA_INLINED { asm volatile("" : "+v"(tile[r][v].raw)); });
  }

  template <typename V, int kRows, int kVectors>
  static HWY_INLINE void accumulate(V (&tile)[kRows][kVectors], const std::byte* const (&rows)[kRows],
                                    int64_t offset, const std::byte*& panel, int64_t groups,
                                    Fetcher& fetcher) {
    const hn::ScalableTag<Lane> d;
    const auto add_group = [&](int64_t at) STAFFA_INLINED {
      V right[kVectors];
      STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) {
        right[v] = hn::Load(d, reinterpret_cast<const Lane*>(panel) + v * kLanes);
      }
      panel += kVectors * sizeof(V);
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
        Lane lane;
        std::memcpy(&lane, rows[r] + at, sizeof(Lane));
        const V left = hn::Set(d, lane);
        STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) Step::add(tile[r][v], left, right[v]);
      }
    };
    const int64_t end = offset + groups * 4;
    if constexpr (kElementBytes == 4 && kRows * kVectors <= 12 && kRows < kTallTileRows) {
#pragma GCC unroll 2
      for (; offset < end; offset += 4) {
        fetcher.step();
        add_group(offset);
      }
      return;
    }
    // Unrolled, GCC would copy integer sums from register to register.
    do {
      // A tall tile's rows take nearly all the registers.
      if constexpr (kRows < kTallTileRows) fetcher.step();
      add_group(offset);
      advance(offset, 4);
    } while (offset < end);
  }

  // With a panel of one vector, the loads of the rows would be the limit. Each load then brings two groups,
  // and each column has a lane for either.
  template <int kRows, int kVectors>
  static HWY_INLINE void accumulate_pairs(FloatVector (&tile)[kRows][kVectors],
                                          const std::byte* const (&rows)[kRows], int64_t offset,
                                          const std::byte*& panel, int64_t pairs) {
    const int64_t end = offset + pairs * 8;
    do {
      FloatVector right[kVectors];
      STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) right[v] =
          hn::Load(FloatTag(), reinterpret_cast<const float*>(panel) + v * kLanes);
      panel += 2 * sizeof(FloatVector);
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
        double pair;
        std::memcpy(&pair, rows[r] + offset, sizeof(pair));
        const FloatVector left = hn::BitCast(FloatTag(), hn::Set(hn::ScalableTag<double>(), pair));
        STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) Step::add(tile[r][v], left, right[v]);
      }
      advance(offset, 8);
    } while (offset < end);
  }

  static HWY_INLINE FloatVector add_pairs(FloatVector start, FloatVector lower, FloatVector upper) {
    const hn::ScalableTag<std::conditional_t<kElementBytes == 4, float, int32_t>> d;
    return hn::BitCast(FloatTag(), hn::BitCast(d, hn::ConcatEven(FloatTag(), upper, lower)) +
                                       hn::BitCast(d, hn::ConcatOdd(FloatTag(), upper, lower)) +
                                       hn::BitCast(d, start));
  }
};

struct FloatStep {
  static HWY_INLINE void add(FloatVector& sum, FloatVector a, FloatVector b) { sum = hn::MulAdd(a, b, sum); }
};

template <bool kVnni>
struct WordStep {
  static HWY_INLINE void add(FloatVector& sum, FloatVector a, FloatVector b) {
    multiply_pairs<kVnni>(sum, a, b);
  }
};

using FloatProducts = Broadcasting<float, FloatStep>;
using WordProducts = Broadcasting<int16_t, WordStep<false>>;

#ifdef STAFFA_VNNI
struct VnniStep {
  static HWY_INLINE void add(FloatVector& sum, FloatVector codes, FloatVector weights) {
    STAFFA_VNNI("vpdpbusd", sum.raw, codes.raw, weights.raw);
  }
};
using DotProducts = Broadcasting<uint8_t, VnniStep>;
using VnniWordProducts = Broadcasting<int16_t, WordStep<true>>;
#endif

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
