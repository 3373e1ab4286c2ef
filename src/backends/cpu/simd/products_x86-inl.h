// The inner loops of the matrix product on x86: a row's value is broadcast, and meets the panel's vectors.
// Only products.cc includes it, once for each target.

#include "backends/cpu/simd/multiply_pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
// The widest panel whose tall tile fits in the registers.
constexpr int kTallVectors = kPanelVectors / 2;

// A group of depth fills one lane.
template <typename Lane, typename Operand, typename Step>
struct Broadcasting {
  using Sum = Lane;
  static constexpr int64_t kGroup = sizeof(Lane) / sizeof(Operand);
  static constexpr int64_t kElementBytes = sizeof(Operand);
  static constexpr int32_t kCodeOffset = 0;
  static constexpr int kRowMultiple = 1;

  template <typename Tile>
  static HWY_INLINE void reorder(Tile&) {}

  template <typename V, int kRows, int kVectors>
  static HWY_INLINE void accumulate(V (&tile)[kRows][kVectors], const std::byte* const (&rows)[kRows],
                                    const std::byte*& panel, int64_t groups, Fetcher& fetcher) {
    const hn::ScalableTag<Lane> d;
#pragma GCC unroll 2
    for (int64_t k = 0; k < groups; ++k, panel += kVectors * sizeof(V)) {
      V right[kVectors];
      STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) {
        right[v] = hn::Load(d, reinterpret_cast<const Lane*>(panel) + v * kLanes);
      }
      if constexpr (kRows < kTallTileRows) fetcher.step();
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
        Lane lane;
        std::memcpy(&lane, rows[r] + k * sizeof(Lane), sizeof(Lane));
        const V left = hn::Set(d, lane);
        STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) Step::add(tile[r][v], left, right[v]);
      }
    }
  }
};

struct FloatStep {
  static HWY_INLINE void add(FloatVector& sum, FloatVector a, FloatVector b) { sum = hn::MulAdd(a, b, sum); }
};

template <bool kVnni>
struct WordStep {
  static HWY_INLINE void add(IntVector& sum, IntVector a, IntVector b) { multiply_pairs<kVnni>(sum, a, b); }
};

using FloatProducts = Broadcasting<float, float, FloatStep>;
using WordProducts = Broadcasting<int32_t, int16_t, WordStep<false>>;

#ifdef STAFFA_VNNI
struct VnniStep {
  static HWY_INLINE void add(IntVector& sum, IntVector codes, IntVector weights) {
    STAFFA_VNNI("vpdpbusd", sum.raw, codes.raw, weights.raw);
  }
};
using DotProducts = Broadcasting<int32_t, uint8_t, VnniStep>;
using VnniWordProducts = Broadcasting<int32_t, int16_t, WordStep<true>>;
#endif

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
