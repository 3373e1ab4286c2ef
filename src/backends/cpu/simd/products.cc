// The matrix product, a tile of rows and vectors at a time.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
namespace staffa::cpu::HWY_NAMESPACE {

// Brings the next panel into the second-level cache, spread over the work on this one.
struct Fetcher {
  HWY_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += stride;
  }

  uintptr_t address;
  int64_t stride;
};

}  // namespace staffa::cpu::HWY_NAMESPACE

#if HWY_ARCH_X86
#include "backends/cpu/simd/products_x86-inl.h"
#else
#include "backends/cpu/simd/products_neon-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

template <int kRows, int kVectors>
HWY_INLINE void fetch_tile(RowsIn rows) {
  for_tile<kRows, (kVectors * kLanes + 15) / 16>(
      [&](int r, int line) STAFFA_INLINED { __builtin_prefetch(rows.row<float>(r) + 16 * line); });
}

template <int kUsedRows, typename V, int kRows, int kVectors>
HWY_INLINE void start_tile(V (&tile)[kRows][kVectors], const Product& product, int64_t row) {
  const hn::DFromV<V> d;
  using Sum = hn::TFromV<V>;
  if (product.start.pitch == 0) {
    static constexpr Sum kZeros[kVectors * kLanes] = {};
    const Sum* start = product.start.data != nullptr ? product.start.row<Sum>(0) : kZeros;
    for_tile<kRows, kVectors>([&](int r, int v) STAFFA_INLINED { tile[r][v] = hn::LoadU(d, start + v * kLanes); });
    return;
  }
  const RowsIn start = product.start.from_row(row);
  for_tile<kRows, kVectors>([&](int r, int v) STAFFA_INLINED {
    tile[r][v] = load_first(d, start.row<Sum>(std::min(r, kUsedRows - 1)) + v * kLanes,
                            v + 1 < kVectors ? kLanes : product.columns - v * kLanes);
  });
}

template <int kRows, typename V, int kAllRows, int kVectors>
HWY_INLINE void store_tile(V (&tile)[kAllRows][kVectors], const Product& product, int64_t row) {
  const hn::DFromV<V> d;
  using Sum = hn::TFromV<V>;
  if constexpr (std::is_same_v<Sum, float>) {
    const auto change = [&](const auto& function) STAFFA_INLINED {
      for_tile<kRows, kVectors>([&](int r, int v) STAFFA_INLINED { tile[r][v] = function(tile[r][v], r, v); });
    };
    if (product.residual.data != nullptr) {
      change([&, residual = product.residual.from_row(row)](V x, int r, int v)
                 STAFFA_INLINED { return x + hn::LoadU(d, residual.row<float>(r) + v * kLanes); });
    }
    const auto [low, high] = product.clamp;
    if (low != Clamp().low) change([&](V x, int, int) STAFFA_INLINED { return at_least(x, hn::Set(d, low)); });
    if (high != Clamp().high) change([&](V x, int, int) STAFFA_INLINED { return at_most(x, hn::Set(d, high)); });
  }
  const RowsOut sums = product.sums.from_row(row);
  const auto store = [&](int r, int v) STAFFA_INLINED { hn::StoreU(tile[r][v], d, sums.row<Sum>(r) + v * kLanes); };
  const int64_t last_lanes = product.columns - (kVectors - 1) * kLanes;
  if (last_lanes >= kLanes) return for_tile<kRows, kVectors>(store);
  for_tile<kRows, kVectors - 1>(store);
#if HWY_TARGET == HWY_AVX3
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
    store_first(tile[r][kVectors - 1], d, sums.row<Sum>(r) + (kVectors - 1) * kLanes, last_lanes);
  }
#else
  alignas(64) Sum edge[kRows][kLanes];
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) hn::Store(tile[r][kVectors - 1], d, edge[r]);
  for (int r = 0; r < kRows; ++r) {
    copy_few_bytes(sums.row<Sum>(r) + (kVectors - 1) * kLanes, edge[r], last_lanes * sizeof(Sum));
  }
#endif
}

template <typename Products, int kUsedRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const Product& product, int64_t first_row, int64_t end_row,
                                 Fetcher& shared) {
  using Sum = typename Products::Sum;
  constexpr int kRows = std::max(kUsedRows, Products::kRowMultiple);
  Fetcher fetcher = shared;
  for (int64_t row = first_row; row < end_row; row += kUsedRows) {
    hn::Vec<hn::ScalableTag<Sum>> tile[kRows][kVectors];
    start_tile<kUsedRows>(tile, product, row);
    if constexpr (std::is_same_v<Sum, float> && kUsedRows == kTileRows) {
      // The hardware finds rows that follow each other by itself.
      if (product.sums.pitch > product.columns * 4) {
        fetch_tile<kUsedRows, kVectors>(product.sums.from_row(row).to_read());
      }
      if (product.residual.data != nullptr) fetch_tile<kUsedRows, kVectors>(product.residual.from_row(row));
    }
    Products::reorder(tile);
    const std::byte* panel = product.panel;
    int64_t piece = 0;
    do {
      const std::byte* rows[kRows];
      const auto find_rows = [&](const auto& find) STAFFA_INLINED {
        STAFFA_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = find(row + std::min(r, kUsedRows - 1)) + product.offset;
      };
      if (product.pieces != nullptr) {
        find_rows([&](int64_t r) STAFFA_INLINED { return product.pieces[piece * product.row_count + r]; });
      } else {
        find_rows([&](int64_t r) STAFFA_INLINED { return product.rows.from_row(r).data; });
      }
      Products::accumulate(tile, rows, panel, product.groups, fetcher);
    } while (++piece < product.piece_count);
    Products::reorder(tile);
    store_tile<kUsedRows>(tile, product, row);
  }
  shared = fetcher;
}

template <typename Products, int kVectors = kPanelVectors>
void multiply(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return multiply<Products, kVectors - 1>(product);
  }
  constexpr int64_t kCacheLine = 64;
  const int64_t rows = product.row_count;
  const int64_t passes = std::max<int64_t>(rows / kTileRows, 1);
  Fetcher fetcher{reinterpret_cast<uintptr_t>(product.next),
                  std::min(kCacheLine, (kVectors * kLanes * 4 + passes - 1) / passes)};
  int64_t done = 0;
  const auto in_tiles_of = [&]<int kRows>() STAFFA_INLINED {
    const int64_t end = done + (rows - done) / kRows * kRows;
    if (done < end) multiply_tiles<Products, kRows, kVectors>(product, std::exchange(done, end), end, fetcher);
  };
  if constexpr (kVectors <= kTallVectors) in_tiles_of.template operator()<kTallTileRows>();
  in_tiles_of.template operator()<kTileRows>();
  in_tiles_of.template operator()<4>();
  in_tiles_of.template operator()<2>();
  in_tiles_of.template operator()<1>();
}

template <typename Products>
Multiplier multiplier() {
  return {multiply<Products>, Products::kGroup, Products::kElementBytes, Products::kCodeOffset};
}

void add_products(Microkernels& kernels) {
  kernels.lanes = kLanes;
  kernels.panel_vectors = kPanelVectors;
  kernels.floats = multiplier<FloatProducts>();
  kernels.words = multiplier<WordProducts>();
#if HWY_ARCH_ARM_A64
  if (kernels.byte_product == ByteProduct::kDot) kernels.bytes = multiplier<DotProducts>();
  if (kernels.byte_product == ByteProduct::kMatrix) kernels.bytes = multiplier<MatrixProducts>();
#elif defined(STAFFA_VNNI)
  if (kernels.byte_product == ByteProduct::kDot) {
    kernels.bytes = multiplier<DotProducts>();
    kernels.words = multiplier<VnniWordProducts>();
  }
#endif
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_products(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_products)(kernels);
}
#endif
