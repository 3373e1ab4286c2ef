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

  static HWY_INLINE Sum start(const void* starts, int64_t channel) {
    return hn::LoadU(D(), static_cast<const float*>(starts) + channel);
  }
  static HWY_INLINE Sum weight(const std::byte* weights, int64_t tap) {
    return hn::LoadU(D(), reinterpret_cast<const float*>(weights) + tap * kCount);
  }
  static HWY_INLINE Sum load(const PixelRun&, const std::byte* from, const std::byte*) {
    return hn::LoadU(D(), reinterpret_cast<const float*>(from));
  }
  static HWY_INLINE Sum padding(const PixelRun&) { return hn::Zero(D()); }
  static HWY_INLINE void add(Sum& sum, Sum x, Sum weight) { sum = hn::MulAdd(x, weight, sum); }
  template <size_t kPixels>
  static HWY_INLINE void store(Sum (&sums)[kPixels], const PixelRun& run, RowsOut output, int64_t channel) {
    clamp_all(D(), sums, run.clamp);
    store_pixels(D(), sums, output, channel);
  }
};

// A tile of one or two output rows, and one vector of channels.
template <typename Reduction, int kWidth, int kStride, int kRows, int kPixels>
class SlidingTile {
 public:
  HWY_INLINE SlidingTile(const PixelRun& run, int64_t first, int64_t channel, const std::byte* weights)
      : run_(run), weights_(weights), left_(run.left + first * kStride), channel_(channel) {
    for_tile<kRows, kPixels>([&](int r, int p) STAFFA_INLINED {
      sums_[r][p] = Reduction::start(r == 0 ? run.start : run.lower_start, channel);
    });
    int64_t row = 0;
    if constexpr (kRows == 2) {
      if (Reduction::kTaps == 1 && run.first_row == 0 && run.tap_count > 0) add_row<0, 1>(row++);
      for (; row < std::min(run.tap_count, run.window_rows - run.first_row); row += Reduction::kTaps)
        add_row<0, 2>(row);
      if (row < run.tap_count) add_row<1, 2>(row);
      Reduction::store(sums_[1], run, RowsOut{run.lower_output, run.output.pitch}.from_row(first), channel);
    } else {
      for (; row < run.tap_count; row += Reduction::kTaps) add_row<0, 1>(row);
    }
    Reduction::store(sums_[0], run, run.output.from_row(first), channel);
  }

 private:
  static constexpr int kSpan = (kPixels - 1) * kStride + kWidth;

  // To the output rows from kFirst to kEnd.
  template <int kFirst, int kEnd>
  HWY_INLINE void add_row(int64_t row) {
    decltype(Reduction::weight(weights_, 0)) weights[kRows][kWidth];
    for_tile<kEnd - kFirst, kWidth>([&](int r, int k) STAFFA_INLINED {
      weights[kFirst + r][k] = held(Reduction::weight(weights_, (row - kFirst - r) * kWidth + k));
    });
    const Inputs<Reduction> inputs(run_, row);
    int64_t offset = left_ * run_.step;
    advance(offset, channel_ * Reduction::kElementBytes);
    STAFFA_UNROLL for (int i = 0; i < kSpan; ++i, advance(offset, run_.step)) {
      const bool is_padding =
          (i < kWidth / 2 && i < -left_) || (i >= kSpan - kWidth / 2 && i >= run_.width - left_);
      const auto x = held(HWY_UNLIKELY(is_padding) ? Reduction::padding(run_) : inputs.load(offset));
      for_tile<kEnd - kFirst, kWidth>([&](int r, int k) STAFFA_INLINED {
        if (i < k || (i - k) % kStride != 0 || (i - k) / kStride >= kPixels) return;
        Reduction::add(sums_[kFirst + r][(i - k) / kStride], x, weights[kFirst + r][k]);
      });
    }
  }

  const PixelRun& run_;
  const std::byte* weights_;
  int64_t left_;
  int64_t channel_;
  typename Reduction::Sum sums_[kRows][kPixels];
};

// The last tile overlaps the one before.
template <typename Reduction, int kWidth, int kStride, int kRows = 1>
void slide(const PixelRun& run) {
  const auto tile_at = [&]<int kPixels>(int64_t first) STAFFA_INLINED {
    for_each_channel_vector<Reduction::kChannels>(
        run, [&](int64_t channel, const std::byte* weights) STAFFA_INLINED {
          SlidingTile<Reduction, kWidth, kStride, kRows, kPixels>(run, std::min(first, run.pixels - kPixels),
                                                                  channel, weights);
        });
  };
  int64_t done = 0;
  for (; run.pixels >= kSlidingTile && run.pixels - done > kLeastSlidingPixels; done += kSlidingTile) {
    tile_at.template operator()<kSlidingTile>(done);
  }
  for (; done < run.pixels; done += kLeastSlidingPixels)
    tile_at.template operator()<kLeastSlidingPixels>(done);
}

template <typename Reduction>
RunKernel find_sliding(int64_t width, int64_t stride, int64_t output_rows) {
  if ((width != 3 && width != 5) || stride * output_rows > 2) return nullptr;
  if (stride == 2) return width == 3 ? slide<Reduction, 3, 2> : slide<Reduction, 5, 2>;
  if (output_rows == 1) return width == 3 ? slide<Reduction, 3, 1> : slide<Reduction, 5, 1>;
  // Two rows of sums need 32 registers.
  if constexpr (HWY_TARGET == HWY_AVX3 || (HWY_ARCH_ARM_A64 && Reduction::kChannels == kLanes)) {
    return width == 3 ? slide<Reduction, 3, 1, 2> : slide<Reduction, 5, 1, 2>;
  }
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
  kernels.depthwise = {SumsOf<Source::kNarrow, kVnni>::kernels(), SumsOf<Source::kWide, kVnni>::kernels(),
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
