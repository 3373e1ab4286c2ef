#include "backends/cpu/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

// Highway compiles this file once for each vector unit.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Lanes = hn::CappedTag<T, kMaxPanelWidth / 2>;

int64_t width() { return 2 * static_cast<int64_t>(hn::Lanes(Lanes<float>())); }

// Rows beyond the last repeat it.
template <typename T>
HWY_INLINE std::array<const T*, kTileRows> row_starts(const T* a, int64_t stride, int64_t rows) {
  std::array<const T*, kTileRows> starts{};
  for (int64_t r = 0; r < kTileRows; ++r) starts[r] = a + std::min(r, rows - 1) * stride;
  return starts;
}

void multiply_f32(const float* a, int64_t a_stride, int64_t rows, const float* panel, int64_t depth,
                  float* sums) {
  const Lanes<float> d;
  const size_t lanes = hn::Lanes(d);
  const auto starts = row_starts(a, a_stride, rows);
  hn::Vec<decltype(d)> tile[2 * kTileRows];
  // Unless every loop over the tile is unrolled, GCC keeps it in memory.
#pragma GCC unroll 12
  for (auto& sum : tile) sum = hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k, panel += 2 * lanes) {
    const auto left = hn::LoadU(d, panel);
    const auto right = hn::LoadU(d, panel + lanes);
#pragma GCC unroll 6
    for (int64_t r = 0; r < kTileRows; ++r) {
      const auto value = hn::Set(d, starts[r][k]);
      tile[2 * r] = hn::MulAdd(value, left, tile[2 * r]);
      tile[2 * r + 1] = hn::MulAdd(value, right, tile[2 * r + 1]);
    }
  }
#pragma GCC unroll 12
  for (size_t i = 0; i < 2 * kTileRows; ++i) hn::StoreU(tile[i], d, sums + i * lanes);
}

void multiply_i16(const int16_t* a, int64_t a_stride, int64_t rows, const int16_t* panel, int64_t depth,
                  int32_t* sums) {
  const auto starts = row_starts(a, a_stride, rows);
#if HWY_TARGET == HWY_SCALAR
  // One lane cannot hold a pair.
  for (int64_t i = 0; i < 2 * kTileRows; ++i) {
    sums[i] = 0;
    for (int64_t k = 0; k < depth; ++k) sums[i] += starts[i / 2][k] * panel[k / 2 * 4 + i % 2 * 2 + k % 2];
  }
#else
  const Lanes<int32_t> d;
  const hn::Repartition<int16_t, decltype(d)> d16;
  const size_t lanes = hn::Lanes(d);
  // Some targets keep half of each sum in a second vector.
  hn::Vec<decltype(d)> tile[2 * kTileRows];
  hn::Vec<decltype(d)> halves[2 * kTileRows];

#pragma GCC unroll 12
  for (size_t i = 0; i < 2 * kTileRows; ++i) tile[i] = halves[i] = hn::Zero(d);
  for (int64_t k = 0; k < depth; k += 2, panel += 4 * lanes) {
    const auto left = hn::LoadU(d16, panel);
    const auto right = hn::LoadU(d16, panel + 2 * lanes);
#pragma GCC unroll 6
    for (int64_t r = 0; r < kTileRows; ++r) {
      int32_t pair = 0;
      std::memcpy(&pair, starts[r] + k, sizeof(pair));
      const auto value = hn::BitCast(d16, hn::Set(d, pair));
      tile[2 * r] = hn::ReorderWidenMulAccumulate(d, value, left, tile[2 * r], halves[2 * r]);
      tile[2 * r + 1] = hn::ReorderWidenMulAccumulate(d, value, right, tile[2 * r + 1], halves[2 * r + 1]);
    }
  }
#pragma GCC unroll 12
  for (size_t i = 0; i < 2 * kTileRows; ++i) {
    hn::StoreU(hn::RearrangeToOddPlusEven(tile[i], halves[i]), d, sums + i * lanes);
  }
#endif
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace staffa::cpu {

HWY_EXPORT(width);
HWY_EXPORT(multiply_f32);
HWY_EXPORT(multiply_i16);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(width)(); }

void multiply_tile(const float* a, int64_t a_stride, int64_t rows, const float* panel, int64_t depth,
                   float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_f32)(a, a_stride, rows, panel, depth, sums);
}

void multiply_tile(const int16_t* a, int64_t a_stride, int64_t rows, const int16_t* panel, int64_t depth,
                   int32_t* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_i16)(a, a_stride, rows, panel, depth, sums);
}

}  // namespace staffa::cpu
#endif
