// Winograd's transforms for 3x3 convolution. Each scheme states them for one axis.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// At the points 0, 1, -1 and infinity. For integers the weights are doubled, so nothing is halved.
template <typename T>
struct TwoOutputs {
  using Operand = T;
  static constexpr int kOutputs = 2;

  template <typename V>
  static HWY_INLINE void transform(const V (&g)[3], V (&u)[4]) {
    u[1] = g[0] + g[2] + g[1];
    u[2] = g[0] + g[2] - g[1];
    if constexpr (std::is_same_v<T, float>) {
      const V half = hn::Set(FloatTag(), 0.5F);
      u[0] = g[0];
      u[1] = u[1] * half;
      u[2] = u[2] * half;
      u[3] = g[2];
    } else {
      u[0] = g[0] + g[0];
      u[3] = g[2] + g[2];
    }
  }
  template <typename V>
  static HWY_INLINE void transform(const V (&d)[4], V (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  template <typename V>
  static HWY_INLINE void transform(const V (&m)[4], V (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

// At 0, +-a, +-b and infinity. These points round much less than the usual 1 and 2.
struct FourOutputs {
  using Operand = float;
  using V = FloatVector;
  static constexpr int kOutputs = 4;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE V times(float factor, V x) { return hn::Set(FloatTag(), factor) * x; }
  static HWY_INLINE V plus(V sum, float factor, V x) {
    return hn::MulAdd(hn::Set(FloatTag(), factor), x, sum);
  }

  static HWY_INLINE void transform(const V (&g)[3], V (&u)[6]) {
    const auto at = [&](float point, float other_squared) STAFFA_INLINED {
      const float square = point * point;
      return times(1 / (2 * square * (square - other_squared)), plus(plus(g[0], square, g[2]), point, g[1]));
    };
    u[0] = times(1 / (kAA * kBB), g[0]);
    u[1] = at(kA, kBB);
    u[2] = at(-kA, kBB);
    u[3] = at(kB, kAA);
    u[4] = at(-kB, kAA);
    u[5] = g[2];
  }
  static HWY_INLINE void transform(const V (&d)[6], V (&v)[6]) {
    const V even_a = plus(d[4], -kBB, d[2]);
    const V odd_a = plus(d[3], -kBB, d[1]);
    const V even_b = plus(d[4], -kAA, d[2]);
    const V odd_b = plus(d[3], -kAA, d[1]);
    v[0] = plus(plus(d[4], -(kAA + kBB), d[2]), kAA * kBB, d[0]);
    v[1] = plus(even_a, kA, odd_a);
    v[2] = plus(even_a, -kA, odd_a);
    v[3] = plus(even_b, kB, odd_b);
    v[4] = plus(even_b, -kB, odd_b);
    v[5] = plus(plus(d[5], -(kAA + kBB), d[3]), kAA * kBB, d[1]);
  }
  static HWY_INLINE void transform(const V (&m)[6], V (&y)[4]) {
    const V sum_a = m[1] + m[2];
    const V sum_b = m[3] + m[4];
    const V difference_a = m[1] - m[2];
    const V difference_b = m[3] - m[4];
    y[0] = m[0] + sum_a + sum_b;
    y[1] = plus(times(kA, difference_a), kB, difference_b);
    y[2] = plus(times(kAA, sum_a), kBB, sum_b);
    y[3] = plus(plus(m[5], kAA * kA, difference_a), kBB * kB, difference_b);
  }
};

// Along both axes of a square. `read` and `write` count its places row by row.
template <typename Scheme, int kFrom, int kTo, typename Read, typename Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  using V = decltype(read(0));
  V halfway[kTo][kFrom];
  STAFFA_UNROLL for (int x = 0; x < kFrom; ++x) {
    V column[kFrom];
    V done[kTo];
    STAFFA_UNROLL for (int y = 0; y < kFrom; ++y) column[y] = read(y * kFrom + x);
    Scheme::transform(column, done);
    STAFFA_UNROLL for (int y = 0; y < kTo; ++y) halfway[y][x] = done[y];
  }
  STAFFA_UNROLL for (int y = 0; y < kTo; ++y) {
    V done[kTo];
    Scheme::transform(halfway[y], done);
    STAFFA_UNROLL for (int x = 0; x < kTo; ++x) write(y * kTo + x, done[x]);
  }
}

template <typename Scheme>
void transform_weights(const std::byte* taps, int64_t count, std::byte* planes, int64_t stride) {
  using T = typename Scheme::Operand;
  using D = hn::CappedTag<T, kLanes>;
  for (int64_t i = 0; i < count; i += kLanes) {
    transform_square<Scheme, 3, Scheme::kOutputs + 2>(
        [&](int tap)
            STAFFA_INLINED { return hn::LoadU(D(), reinterpret_cast<const T*>(taps) + tap * count + i); },
        [&](int plane, hn::Vec<D> u)
            STAFFA_INLINED { hn::StoreU(u, D(), reinterpret_cast<T*>(planes + plane * stride) + i); });
  }
}

template <typename Scheme>
void transform_input(const std::byte* const* pixels, int64_t channels, std::byte* planes, int64_t stride) {
  using T = typename Scheme::Operand;
  using D = hn::ScalableTag<T>;
  for (int64_t next = 0; next < channels; next += kLanesOf<D>) {
    const int64_t c = std::max<int64_t>(std::min(next, channels - kLanesOf<D>), 0);
    const int64_t lanes = HWY_TARGET == HWY_AVX3 ? channels : kLanesOf<D>;
    transform_square<Scheme, Scheme::kOutputs + 2, Scheme::kOutputs + 2>(
        [&](int pixel) STAFFA_INLINED {
          if constexpr (std::is_same_v<T, float>) {
            return load_first(D(), reinterpret_cast<const float*>(pixels[pixel]) + c, lanes);
          } else {
            return load_codes(D(), reinterpret_cast<const uint8_t*>(pixels[pixel]) + c, kLanesOf<D>);
          }
        },
        [&](int plane, hn::Vec<D> v)
            STAFFA_INLINED { hn::StoreU(v, D(), reinterpret_cast<T*>(planes + plane * stride) + c); });
  }
}

struct FloatWriter {
  HWY_INLINE FloatWriter(const OutputStage& stage, int64_t)
      : low(hn::Set(FloatTag(), stage.clamp.low)), high(hn::Set(FloatTag(), stage.clamp.high)) {}

  HWY_INLINE void operator()(FloatVector sums, std::byte* pixel, int64_t channel, int64_t count) const {
    store_first(clamped(sums, low, high), FloatTag(), reinterpret_cast<float*>(pixel) + channel, count);
  }

  FloatVector low;
  FloatVector high;
};

struct CodeWriter {
  HWY_INLINE CodeWriter(const OutputStage& stage, int64_t channel)
      : rescale(stage, channel),
        low(all_ints(stage.codes.low)),
        high(all_ints(stage.codes.high)),
        is_wide(stage.codes.is_wide) {}

  HWY_INLINE void operator()(IntVector sums, std::byte* pixel, int64_t channel, int64_t count) const {
    const auto store = [&]<typename Code>(Code* to) STAFFA_INLINED {
      const hn::Rebind<Code, IntTag> d;
      store_first(hn::DemoteTo(d, hn::Min(hn::Max(rescale(sums), low), high)), d, to + channel, count);
    };
    is_wide ? store(reinterpret_cast<uint16_t*>(pixel)) : store(reinterpret_cast<uint8_t*>(pixel));
  }

  ChannelRescaler<true, true> rescale;
  IntVector low;
  IntVector high;
  bool is_wide;
};

template <typename Scheme>
void transform_output(const std::byte* planes, int64_t stride, int64_t first_channel, int64_t channels,
                      const OutputStage& stage, std::byte* const* pixels) {
  static constexpr bool kIsFloat = std::is_same_v<typename Scheme::Operand, float>;
  using Sum = std::conditional_t<kIsFloat, float, int32_t>;
  using D = hn::ScalableTag<Sum>;
  for_each_vector(channels, [&](int64_t c, int64_t count) STAFFA_INLINED {
    const int64_t channel = first_channel + c;
    const auto bias = hn::LoadU(D(), static_cast<const Sum*>(stage.bias) + channel);
    const std::conditional_t<kIsFloat, FloatWriter, CodeWriter> write(stage, channel);
    transform_square<Scheme, Scheme::kOutputs + 2, Scheme::kOutputs>(
        [&](int plane) STAFFA_INLINED {
          return hn::LoadU(D(), reinterpret_cast<const Sum*>(planes + plane * stride) + c);
        },
        [&](int pixel, hn::Vec<D> sums) STAFFA_INLINED {
          if constexpr (!kIsFloat) sums = hn::ShiftRight<2>(sums);
          if (pixels[pixel] != nullptr) write(sums + bias, pixels[pixel], channel, count);
        });
  });
}

template <typename Scheme>
WinogradScheme scheme() {
  return {Scheme::kOutputs, transform_weights<Scheme>, transform_input<Scheme>, transform_output<Scheme>};
}

void add_winograd(Microkernels& kernels) {
  kernels.winograd_2 = scheme<TwoOutputs<float>>();
  kernels.winograd_4 = scheme<FourOutputs>();
  kernels.winograd_words = scheme<TwoOutputs<int16_t>>();
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_winograd(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_winograd)(kernels);
}
#endif
