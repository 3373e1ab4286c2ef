// What the micro-kernels share. Highway includes it once for each target.
#if defined(STAFFA_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STAFFA_VECTORS_INL_H
#undef STAFFA_VECTORS_INL_H
#else
#define STAFFA_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/simd/microkernels.h"

// Highway always compiles a target without vectors. There the plain kernels run.
#undef STAFFA_HAS_VECTORS
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#define STAFFA_HAS_VECTORS
#endif

// Unless every loop over a tile is unrolled, and every lambda inlined, GCC keeps the tile in memory.
#define STAFFA_UNROLL _Pragma("GCC unroll 16")
#define STAFFA_INLINED __attribute__((always_inline))

#if HWY_ARCH_X86
#define STAFFA_FOR_TARGET(target, function) \
  ((target) == HWY_AVX3 ? N_AVX3::function : ((target) == HWY_AVX2 ? N_AVX2::function : N_SSE4::function))
#elif HWY_ARCH_ARM_A64
#define STAFFA_FOR_TARGET(target, function) (static_cast<void>(target), N_NEON::function)
#else
#define STAFFA_FOR_TARGET(target, function) [](const auto&...) {}
#endif

#ifdef STAFFA_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<int32_t>;
using FloatVector = hn::Vec<FloatTag>;
using IntVector = hn::Vec<IntTag>;
template <typename D>
constexpr int64_t kLanesOf = hn::MaxLanes(D());
constexpr int64_t kLanes = kLanesOf<FloatTag>;

// These two touch no memory past `count` elements.
template <typename D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
  if (count >= kLanesOf<D>) return hn::LoadU(d, from);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#else
  hn::TFromD<D> lanes[kLanesOf<D>] = {};
  std::memcpy(lanes, from, count * sizeof(*from));
  return hn::LoadU(d, lanes);
#endif
}

template <typename D>
HWY_INLINE void store_first(hn::Vec<D> vector, D d, hn::TFromD<D>* to, int64_t count) {
  if (count >= kLanesOf<D>) return hn::StoreU(vector, d, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(d, count), d, to);
#else
  hn::TFromD<D> lanes[kLanesOf<D>];
  hn::StoreU(vector, d, lanes);
  std::memcpy(to, lanes, count * sizeof(*to));
#endif
}

// Calls `visit(first, lanes in use)`.
template <int64_t kStep = kLanes, typename Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t first = 0;
  for (; first + kStep <= count; first += kStep) visit(first, kStep);
  if (first < count) visit(first, count - first);
}

// NaN passes through.
template <typename V>
HWY_INLINE V clamped(V x, V low, V high) {
#if HWY_ARCH_ARM_A64
  return V(vminq_f32(vmaxq_f32(x.raw, low.raw), high.raw));
#else
  return hn::Min(high, hn::Max(low, x));
#endif
}

template <typename D>
HWY_INLINE hn::Vec<D> load_codes(D d, const uint8_t* codes, int64_t count) {
  return hn::PromoteTo(d, load_first(hn::Rebind<uint8_t, D>(), codes, count));
}

// The lanes are from 0 to 255.
template <typename D>
HWY_INLINE void store_codes(hn::Vec<D> codes, D, uint8_t* to, int64_t count) {
  const hn::Rebind<uint8_t, D> bytes;
#if HWY_TARGET == HWY_AVX3
  if constexpr (kLanesOf<D> == kLanes) {
    return store_first(hn::Vec<decltype(bytes)>{_mm512_cvtepi32_epi8(codes.raw)}, bytes, to, count);
  }
#endif
  store_first(hn::DemoteTo(bytes, codes), bytes, to, count);
}

// `Rescale` for each lane, in two parts.
template <typename D, typename V = hn::Vec<D>>
HWY_INLINE V shifted(D d, V sums, V shifts) {
  const V limited =
      hn::Min(hn::Max(sums, hn::Set(d, -Rescale::kShiftedLimit)), hn::Set(d, Rescale::kShiftedLimit));
  return hn::IfThenElse(hn::Gt(shifts, hn::Zero(d)), hn::Shl(limited, shifts), sums);
}

template <typename D, typename V = hn::Vec<D>>
HWY_INLINE V multiply_q31([[maybe_unused]] D d, V sums, V multipliers) {
#if HWY_ARCH_ARM_A64
  return V(vqrdmulhq_s32(sums.raw, multipliers.raw));
#else
  const auto half = hn::Set(hn::Repartition<int64_t, D>(), int64_t{1} << 30);
  const hn::Repartition<uint64_t, D> bits;
  const auto even = hn::BitCast(bits, hn::Add(hn::MulEven(sums, multipliers), half));
  const auto odd = hn::BitCast(bits, hn::Add(hn::MulEven(hn::DupOdd(sums), hn::DupOdd(multipliers)), half));
  return hn::OddEven(hn::BitCast(d, hn::Add(odd, odd)), hn::BitCast(d, hn::ShiftRight<31>(even)));
#endif
}

// `OutputCodes` for each lane.
template <typename D>
struct CodeLimits {
  HWY_INLINE explicit CodeLimits(OutputCodes codes)
      : zero_point(hn::Set(D(), codes.zero_point)),
        low(hn::Set(D(), codes.low - codes.zero_point)),
        high(hn::Set(D(), codes.high - codes.zero_point)) {}

  HWY_INLINE hn::Vec<D> operator()(hn::Vec<D> steps) const {
    return hn::Add(hn::Min(hn::Max(steps, low), high), zero_point);
  }

  hn::Vec<D> zero_point;
  hn::Vec<D> low;
  hn::Vec<D> high;
};

// The shifts of an `OutputStage`, for one vector of channels.
template <typename D, typename V = hn::Vec<D>>
HWY_INLINE V shifted(D d, V sums, const OutputStage& stage, int64_t channel) {
  if (stage.shifts != nullptr) sums = shifted(d, sums, hn::LoadU(d, stage.shifts + channel));
  return stage.right_shifts != nullptr ? hn::Shr(sums, hn::LoadU(d, stage.right_shifts + channel)) : sums;
}

// An `OutputStage` for one vector of channels, held in registers.
template <typename D>
class CodeWriter {
 public:
  HWY_INLINE CodeWriter(const OutputStage& stage, int64_t channel)
      : limits_(stage.codes),
        multipliers_(hn::LoadU(D(), stage.multipliers + channel)),
        masks_(stage.masks != nullptr ? stage.masks + channel : nullptr),
        shifting_(stage.shifts != nullptr || stage.right_shifts != nullptr ? &stage : nullptr) {}

  HWY_INLINE void operator()(hn::Vec<D> sums, uint8_t* to, int64_t count) const {
    if (masks_ != nullptr) {
      sums = hn::And(sums, hn::LoadU(D(), masks_));
      if (HWY_UNLIKELY(shifting_ != nullptr))
        sums = shifted(D(), sums, *shifting_, masks_ - shifting_->masks);
    }
    store_codes(limits_(multiply_q31(D(), sums, multipliers_)), D(), to, count);
  }

 private:
  CodeLimits<D> limits_;
  hn::Vec<D> multipliers_;
  const int32_t* masks_;
  const OutputStage* shifting_;  // The stage, if it has any shifts.
};

template <typename D>
class FloatWriter {
 public:
  HWY_INLINE FloatWriter(const OutputStage& stage, int64_t)
      : low_(hn::Set(D(), stage.clamp.low)), high_(hn::Set(D(), stage.clamp.high)) {}

  HWY_INLINE void operator()(hn::Vec<D> sums, float* to, int64_t count) const {
    store_first(clamped(sums, low_, high_), D(), to, count);
  }

 private:
  hn::Vec<D> low_;
  hn::Vec<D> high_;
};

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
