// Depthwise convolution, over a few pixels and one vector of channels at a time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"
#include "backends/cpu/simd/pixel_runs-inl.h"
// It builds on those two.
#include "backends/cpu/simd/depthwise_codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

template <int64_t kCount>
struct FloatSums {
  using D = hn::CappedTag<float, kCount>;
  using Sum = hn::Vec<D>;
  static constexpr int64_t kChannels = kCount;
  static constexpr int64_t kElementBytes = 4;
  static constexpr int64_t kWeightBytes = 4;
  static constexpr int64_t kTaps = 1;

  static HWY_INLINE Sum start(const PixelRun& run, int64_t channel) {
    return hn::LoadU(D(), static_cast<const float*>(run.start) + channel);
  }
  static HWY_INLINE Sum weight(const std::byte* weights, int64_t tap) {
    return hn::LoadU(D(), reinterpret_cast<const float*>(weights) + tap * kCount);
  }
  static HWY_INLINE Sum load(const PixelRun& run, int64_t tap, int64_t offset) {
    return hn::LoadU(D(), reinterpret_cast<const float*>(run.taps[tap] + offset));
  }
  static HWY_INLINE Sum padding(const PixelRun&) { return hn::Zero(D()); }
  static HWY_INLINE void add(Sum& sum, Sum x, Sum weight) { sum = hn::MulAdd(x, weight, sum); }
  template <size_t kPixels>
  static HWY_INLINE void store(Sum (&sums)[kPixels], const PixelRun& run, RowsOut output, int64_t channel) {
    clamp_all(D(), sums, run.clamp);
    store_pixels(D(), sums, output, channel);
  }
};

// Keeps a loaded vector in a register. GCC would load it again for each product.
template <typename V>
HWY_INLINE V held(V x) {
#if HWY_ARCH_X86
  asm("" : "+v"(x.raw));
#endif
  return x;
}

template <typename Reduction, int kWidth, int kStride, int kPixels>
HWY_INLINE void slide_pixels(const PixelRun& run, int64_t first) {
  constexpr int kSpan = (kPixels - 1) * kStride + kWidth;
  const int64_t left = run.left + first * kStride;
  const int64_t inside = run.width - left;
  for_each_channel_vector<Reduction::kChannels>(run, [&](int64_t channel, const std::byte* weights) STAFFA_INLINED {
    typename Reduction::Sum sums[kPixels];
    STAFFA_UNROLL for (auto& sum : sums) sum = Reduction::start(run, channel);
    for (int64_t row = 0; row < run.tap_count; row += Reduction::kTaps) {
      decltype(Reduction::weight(weights, 0)) own[kWidth];
      STAFFA_UNROLL for (int k = 0; k < kWidth; ++k) own[k] = held(Reduction::weight(weights, row * kWidth + k));
      int64_t offset = left * run.step + channel * Reduction::kElementBytes;
      STAFFA_UNROLL for (int i = 0; i < kSpan; ++i, offset += run.step) {
        // Otherwise GCC keeps every column's offset on the stack.
        asm("" : "+r"(offset));
        const bool is_padding = (i < kWidth / 2 && i < -left) || (i >= kSpan - kWidth / 2 && i >= inside);
        const auto x = held(HWY_UNLIKELY(is_padding) ? Reduction::padding(run) : Reduction::load(run, row, offset));
        STAFFA_UNROLL for (int k = 0; k < kWidth; ++k) {
          if (i >= k && (i - k) % kStride == 0 && (i - k) / kStride < kPixels) {
            Reduction::add(sums[(i - k) / kStride], x, own[k]);
          }
        }
      }
    }
    Reduction::store(sums, run, run.output.from_row(first), channel);
  });
}

// The last tile overlaps the one before.
template <typename Reduction, int kWidth, int kStride>
void slide(const PixelRun& given) {
  const PixelRun run = given;
  int64_t done = 0;
  for (; run.pixels >= kSlidingTile && run.pixels - done > kLeastSlidingPixels; done += kSlidingTile) {
    slide_pixels<Reduction, kWidth, kStride, kSlidingTile>(run, std::min(done, run.pixels - kSlidingTile));
  }
  for (; done < run.pixels; done += kLeastSlidingPixels) {
    slide_pixels<Reduction, kWidth, kStride, kLeastSlidingPixels>(run, std::min(done, run.pixels - kLeastSlidingPixels));
  }
}

template <typename Reduction>
RunKernel find_sliding(int64_t width, int64_t stride) {
  if (stride > 2) return nullptr;
  if (width == 3) return stride == 1 ? slide<Reduction, 3, 1> : slide<Reduction, 3, 2>;
  if (width == 5) return stride == 1 ? slide<Reduction, 5, 1> : slide<Reduction, 5, 2>;
  return nullptr;
}

template <template <int64_t> typename Reduction, int64_t kChannels>
DepthwiseKernels depthwise_kernels() {
  using Widest = Reduction<kChannels>;
  return {kChannels, Widest::kTaps, Widest::kWeightBytes, reduce<Reduction, kChannels>, find_sliding<Widest>};
}

template <Source kSource, bool kVnni>
struct SumsOf {
  template <int64_t kCount>
  using Reduction = CodeSums<kSource, kVnni, kCount>;

  static DepthwiseKernels kernels() { return depthwise_kernels<Reduction, kCodeChannels>(); }
};

template <bool kVnni>
void add_depthwise_with(Microkernels& kernels) {
  kernels.depthwise = {SumsOf<Source::kBytes, kVnni>::kernels(), SumsOf<Source::kWords, kVnni>::kernels(),
                       depthwise_kernels<FloatSums, kLanes>()};
  kernels.depthwise_planes = SumsOf<Source::kPlane, kVnni>::kernels();
}

void add_depthwise(Microkernels& kernels) {
#ifdef STAFFA_VNNI
  if (kernels.byte_product == ByteProduct::kDot) return add_depthwise_with<true>(kernels);
#endif
  add_depthwise_with<false>(kernels);
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_depthwise(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_depthwise)(kernels);
}
#endif
