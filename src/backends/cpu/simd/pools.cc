// The largest element of a window, and the sum of a large one.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pools.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "base/arithmetic.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/pixel_runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

template <typename T, int64_t kCount>
struct Largest {
  using D = hn::CappedTag<T, kCount>;
  using Sum = hn::Vec<D>;
  static constexpr int64_t kChannels = kCount;
  static constexpr int64_t kElementBytes = sizeof(T);
  static constexpr int64_t kTaps = 1;

  static HWY_INLINE Sum start(const void*, int64_t) { return hn::Set(D(), least_value<T>()); }
  static HWY_INLINE int weight(const std::byte*, int64_t) { return 0; }
  static HWY_INLINE Sum load(const PixelRun&, const std::byte* from, const std::byte*) {
    return hn::LoadU(D(), reinterpret_cast<const T*>(from));
  }
  // In this order a NaN is passed over.
  static HWY_INLINE void add(Sum& largest, Sum x, int) { largest = hn::Max(x, largest); }
  template <size_t kPixels>
  static HWY_INLINE void store(Sum (&sums)[kPixels], const PixelRun&, RowsOut output, int64_t channel) {
    store_pixels(D(), sums, output, channel);
  }
};
template <int64_t kCount>
using LargestBytes = Largest<uint8_t, kCount>;
template <int64_t kCount>
using LargestWords = Largest<uint16_t, kCount>;
template <int64_t kCount>
using LargestFloats = Largest<float, kCount>;

// Floats are added in float32 only a few rows at a time, so that a window of millions loses nothing.
template <typename T>
void add_rows(RowsIn input, int64_t rows, int64_t columns, void* totals) {
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  using D = std::conditional_t<kIsFloat, FloatTag, IntTag>;
  using Total = std::conditional_t<kIsFloat, double, uint32_t>;
  constexpr int64_t kBand = 48;
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t end = std::min(first + kBand, rows);
    for_each_vector(columns, [&](int64_t c, int64_t lanes) STAFFA_INLINED {
      const auto load = [&](int64_t row) STAFFA_INLINED {
        const auto x = load_first(hn::Rebind<T, D>(), input.row<T>(row) + c, lanes);
        if constexpr (kIsFloat) {
          return x;
        } else {
          return hn::PromoteTo(D(), x);
        }
      };
      hn::Vec<D> sum = hn::Zero(D());
      int64_t row = first;
      for (; row + 4 <= end; row += 4)
        sum = sum + ((load(row) + load(row + 1)) + (load(row + 2) + load(row + 3)));
      for (; row < end; ++row) sum = sum + load(row);
      hn::TFromD<D> sums[kLanes];
      hn::StoreU(sum, D(), sums);
      for (int64_t i = 0; i < lanes; ++i) static_cast<Total*>(totals)[c + i] += sums[i];
    });
  }
}

void add_pools(Microkernels& kernels) {
  kernels.largest = {reduce<LargestBytes, 4 * kLanes>, reduce<LargestWords, 2 * kLanes>,
                     reduce<LargestFloats, kLanes>};
  kernels.add_rows = {add_rows<uint8_t>, add_rows<uint16_t>, add_rows<float>};
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_pools(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_pools)(kernels);
}
#endif
