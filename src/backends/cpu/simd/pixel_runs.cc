// Depthwise convolution and MaxPool, over a few pixels and one vector of channels at a time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pixel_runs.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "base/arithmetic.h"

#ifdef STAFFA_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// A reduction is made for kChannels channels from a given one on.
template <int64_t kCount>
class FloatSums {
 public:
  using Element = float;
  using D = hn::CappedTag<float, kCount>;

  HWY_INLINE FloatSums(const OutputStage& stage, int64_t channel) : stage_(stage), channel_(channel) {}
  HWY_INLINE auto start() const { return hn::LoadU(D(), static_cast<const float*>(stage_.bias) + channel_); }
  static HWY_INLINE auto weight(const void* all, int64_t at) {
    return hn::LoadU(D(), static_cast<const float*>(all) + at);
  }
  static HWY_INLINE void add(hn::Vec<D>& sum, const float* x, hn::Vec<D> weight) {
    sum = hn::MulAdd(hn::LoadU(D(), x), weight, sum);
  }
  HWY_INLINE auto writer() const {
    return [write = FloatWriter<D>(stage_, channel_)](hn::Vec<D> sum, float* to)
               STAFFA_INLINED { write(sum, to, kCount); };
  }

 private:
  const OutputStage& stage_;
  int64_t channel_;
};

template <int64_t kCount>
class CodeSums {
 public:
  using Element = uint8_t;
  using D = hn::CappedTag<int32_t, kCount>;

  HWY_INLINE CodeSums(const OutputStage& stage, int64_t channel) : stage_(stage), channel_(channel) {}
  HWY_INLINE auto start() const {
    return hn::LoadU(D(), static_cast<const int32_t*>(stage_.bias) + channel_);
  }
  static HWY_INLINE auto weight(const void* all, int64_t at) {
    return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<int16_t, D>(), static_cast<const int16_t*>(all) + at));
  }
  static HWY_INLINE void add(hn::Vec<D>& sum, const uint8_t* x, hn::Vec<D> weight) {
#if HWY_ARCH_X86
    // The upper half of a code's lane is zero, so a multiply of pairs does it.
    const hn::Repartition<int16_t, D> halves;
    hn::Vec<D> unused = hn::Zero(D());
    sum = hn::ReorderWidenMulAccumulate(D(), hn::BitCast(halves, load_codes(D(), x, kCount)),
                                        hn::BitCast(halves, weight), sum, unused);
#else
    sum = hn::Add(sum, hn::Mul(load_codes(D(), x, kCount), weight));
#endif
  }
  HWY_INLINE auto writer() const {
    return [write = CodeWriter<D>(stage_, channel_)](hn::Vec<D> sum, uint8_t* to)
               STAFFA_INLINED { write(sum, to, kCount); };
  }

 private:
  const OutputStage& stage_;
  int64_t channel_;
};

#if HWY_ARCH_ARM_A64
// NEON widens as it multiplies, so it does two vectors of sums for one of codes.
template <>
class CodeSums<8> {
 public:
  using Element = uint8_t;

  HWY_INLINE CodeSums(const OutputStage& stage, int64_t channel) : stage_(stage), channel_(channel) {}
  HWY_INLINE std::pair<int32x4_t, int32x4_t> start() const {
    const int32_t* bias = static_cast<const int32_t*>(stage_.bias) + channel_;
    return {vld1q_s32(bias), vld1q_s32(bias + 4)};
  }
  static HWY_INLINE int16x8_t weight(const void* all, int64_t at) {
    return vld1q_s16(static_cast<const int16_t*>(all) + at);
  }
  static HWY_INLINE void add(auto& sum, const uint8_t* x, int16x8_t weight) {
    const int16x8_t codes = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(x)));
    sum.first = vmlal_s16(sum.first, vget_low_s16(codes), vget_low_s16(weight));
    sum.second = vmlal_high_s16(sum.second, codes, weight);
  }
  HWY_INLINE auto writer() const {
    return [lower = CodeWriter<IntTag>(stage_, channel_), upper = CodeWriter<IntTag>(stage_, channel_ + 4)](
               const auto& sum, uint8_t* to) STAFFA_INLINED {
      lower(IntVector(sum.first), to, 4);
      upper(IntVector(sum.second), to + 4, 4);
    };
  }

 private:
  const OutputStage& stage_;
  int64_t channel_;
};
#endif

template <typename T, int64_t kCount>
struct Largest {
  using Element = T;
  using D = hn::CappedTag<T, kCount>;

  HWY_INLINE Largest(const OutputStage&, int64_t) {}
  static HWY_INLINE auto start() { return hn::Set(D(), least_value<T>()); }
  static HWY_INLINE int weight(const void*, int64_t) { return 0; }
  // In this order a NaN is passed over.
  static HWY_INLINE void add(hn::Vec<D>& largest, const T* x, int) {
    largest = hn::Max(hn::LoadU(D(), x), largest);
  }
  static HWY_INLINE auto writer() {
    return [](hn::Vec<D> largest, T* to) STAFFA_INLINED { hn::StoreU(largest, D(), to); };
  }
};
template <int64_t kCount>
using LargestFloats = Largest<float, kCount>;
template <int64_t kCount>
using LargestCodes = Largest<uint8_t, kCount>;

template <typename Reduction, int64_t kCount, int kPixels>
HWY_INLINE void reduce_pixels(const PixelRun& run, const OutputStage& stage, int64_t first) {
  using Element = typename Reduction::Element;
  for (int64_t next = 0; next < run.channels; next += kCount) {
    // The last vector overlaps the one before.
    const int64_t channel = std::min(next, run.channels - kCount);
    const Reduction reduction(stage, channel);
    decltype(reduction.start()) sums[kPixels];
    STAFFA_UNROLL for (auto& sum : sums) sum = reduction.start();
    int64_t tap = 0;
    do {
      const auto* x = reinterpret_cast<const Element*>(run.taps[tap]) + first * run.step + channel;
      const auto weight = Reduction::weight(run.weights, tap * run.channels + channel);
      STAFFA_UNROLL for (int p = 0; p < kPixels; ++p) Reduction::add(sums[p], x + p * run.step, weight);
    } while (++tap < run.tap_count);
    const auto write = reduction.writer();
    auto* output = reinterpret_cast<Element*>(run.output) + first * run.channels + channel;
    STAFFA_UNROLL for (int p = 0; p < kPixels; ++p) write(sums[p], output + p * run.channels);
  }
}

template <template <int64_t> typename Reduction, int64_t kCount>
void reduce(const PixelRun& given_run, const OutputStage& given_stage) {
  if constexpr (kCount > 4) {
    if (given_run.channels < kCount) return reduce<Reduction, kCount / 2>(given_run, given_stage);
  }
  // Copies, which no store can alias.
  const PixelRun run = given_run;
  const OutputStage stage = given_stage;
  constexpr int kWide = 6;
  int64_t pixel = 0;
  for (; pixel + kWide <= run.pixels; pixel += kWide) {
    reduce_pixels<Reduction<kCount>, kCount, kWide>(run, stage, pixel);
  }
  for (; pixel + 2 <= run.pixels; pixel += 2) reduce_pixels<Reduction<kCount>, kCount, 2>(run, stage, pixel);
  if (pixel < run.pixels) reduce_pixels<Reduction<kCount>, kCount, 1>(run, stage, pixel);
}

void add_pixel_runs(Microkernels& kernels) {
  kernels.depthwise_floats = reduce<FloatSums, kLanes>;
  kernels.depthwise_codes = reduce < CodeSums, HWY_ARCH_ARM_A64 ? 8 : kLanes > ;
  kernels.max_floats = reduce<LargestFloats, kLanes>;
  kernels.max_codes = reduce<LargestCodes, 4 * kLanes>;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_pixel_runs(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_pixel_runs)(kernels);
}
#endif
