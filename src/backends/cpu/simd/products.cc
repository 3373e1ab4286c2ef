// The matrix product, a tile of rows and vectors at a time.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#if HWY_ARCH_X86
#include "backends/cpu/simd/products_x86-inl.h"
#else
#include "backends/cpu/simd/products_neon-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Calls `visit(row, vector, its place in memory)`.
template <typename Sum, int kRows, int kVectors, typename Byte, typename Visit>
HWY_INLINE void for_each_place(Pitched<Byte> rows, const Visit& visit) {
  for_each_row<kRows>(rows, [&](int r, Pitched<Byte> own) STAFFA_INLINED {
    STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) visit(r, v, own.template row<Sum>(0) + v * kLanes);
  });
}

template <int kRows, int kVectors>
HWY_INLINE void fetch_tile(RowsIn rows) {
  for_each_place<float, kRows, kVectors>(rows, [](int, int v, const float* place) STAFFA_INLINED {
    if (v * kLanes % 16 == 0) __builtin_prefetch(place);
  });
}

template <int kUsedRows, typename V, int kRows, int kVectors>
HWY_INLINE void start_tile(V (&tile)[kRows][kVectors], const Product& product, int64_t row) {
  const hn::DFromV<V> d;
  using Sum = hn::TFromV<V>;
  if (product.start.pitch == 0) {
    static constexpr Sum kZeros[kVectors * kLanes] = {};
    const Sum* start = product.start.data != nullptr ? product.start.row<Sum>(0) : kZeros;
    for_tile<kRows, kVectors>([&](int r, int v)
                                  STAFFA_INLINED { tile[r][v] = hn::LoadU(d, start + v * kLanes); });
    return;
  }
  for_each_place<Sum, kUsedRows, kVectors>(
      product.start.from_row(row), [&](int r, int v, const Sum* place) STAFFA_INLINED {
        tile[r][v] = load_first(d, place, v + 1 < kVectors ? kLanes : product.columns - v * kLanes);
        if (r + 1 == kUsedRows) tile[kRows - 1][v] = tile[r][v];
      });
}

template <bool kIsFloat, int kRows, typename V, int kAllRows, int kVectors>
HWY_INLINE void store_tile(V (&tile)[kAllRows][kVectors], const Product& product, int64_t row) {
  const hn::DFromV<V> d;
  using Sum = hn::TFromV<V>;
  if constexpr (kIsFloat) {
    const auto change = [&](const auto& function) STAFFA_INLINED {
      for_tile<kRows, kVectors>([&](int r, int v) STAFFA_INLINED { tile[r][v] = function(tile[r][v]); });
    };
    if (product.residual.data != nullptr) {
      for_each_place<float, kRows, kVectors>(product.residual.from_row(row),
                                             [&](int r, int v, const float* place) STAFFA_INLINED {
                                               tile[r][v] = tile[r][v] + hn::LoadU(d, place);
                                             });
    }
    const auto [low, high] = product.clamp;
    if (low != Clamp().low) change([&](V x) STAFFA_INLINED { return at_least(x, hn::Set(d, low)); });
    if (high != Clamp().high) change([&](V x) STAFFA_INLINED { return at_most(x, hn::Set(d, high)); });
  }
  const RowsOut sums = product.sums.from_row(row);
  const auto store = [&](int r, int v, Sum* place) STAFFA_INLINED { hn::StoreU(tile[r][v], d, place); };
  const int64_t last_lanes = product.columns - (kVectors - 1) * kLanes;
  if (last_lanes >= kLanes) return for_each_place<Sum, kRows, kVectors>(sums, store);
#if HWY_TARGET == HWY_AVX3
  for_each_place<Sum, kRows, kVectors>(sums, [&](int r, int v, Sum* place) STAFFA_INLINED {
    store_first(tile[r][v], d, place, v + 1 < kVectors ? kLanes : last_lanes);
  });
#else
  for_each_place<Sum, kRows, kVectors - 1>(sums, store);
  alignas(64) Sum edge[kRows][kLanes];
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) hn::Store(tile[r][kVectors - 1], d, edge[r]);
  for (int r = 0; r < kRows; ++r) {
    copy_few_bytes(sums.row<Sum>(r) + (kVectors - 1) * kLanes, edge[r], last_lanes * sizeof(Sum));
  }
#endif
}

// Calls `visit(rows, offset)`. A tile with more rows than are used repeats the last.
template <int kUsedRows, int kRows, typename Visit>
HWY_INLINE void for_each_piece(const Product& product, int64_t row, const Visit& visit) {
  const std::byte* const* pieces = product.pieces;
  const std::byte* rows[kRows];
  if (pieces != nullptr) advance(pieces, row);
  for_each_row<kUsedRows>(product.rows.from_row(row),
                          [&](int r, RowsIn own) STAFFA_INLINED { rows[r] = own.data; });
  int64_t offset = product.offset;
  int64_t left = product.piece_count;
  do {
    if (pieces != nullptr) {
      STAFFA_UNROLL for (int r = 0; r < kUsedRows; ++r) rows[r] = pieces[r];
      advance(pieces, product.row_count);
    }
    rows[kRows - 1] = rows[kUsedRows - 1];
    visit(rows, offset);
    offset += product.piece_pitch;
  } while (--left > 0);
}

// Calls `visit(rows in a tile, first row, end row)`, from the tallest tiles down.
template <bool kHasTallTiles, typename Visit>
HWY_INLINE void for_each_height(int64_t rows, const Visit& visit) {
  int64_t done = 0;
  const auto in_tiles_of = [&](auto height) STAFFA_INLINED {
    const int64_t end = done + (rows - done) / height * height;
    if (done < end) visit(height, std::exchange(done, end), end);
  };
  if constexpr (kHasTallTiles) in_tiles_of(std::integral_constant<int, kTallTileRows>());
  in_tiles_of(std::integral_constant<int, kTileRows>());
  in_tiles_of(std::integral_constant<int, 4>());
  in_tiles_of(std::integral_constant<int, 2>());
  in_tiles_of(std::integral_constant<int, 1>());
}

template <typename Products, int kUsedRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const Product& product, int64_t first_row, int64_t end_row,
                                 Fetcher& shared) {
  using Sum = typename Products::Sum;
  constexpr int kRows = std::max(kUsedRows, Products::kRowMultiple);
  constexpr bool kIsFloat = Products::kElementBytes == 4;
  Fetcher fetcher = shared;
  for (int64_t row = first_row; row < end_row; row += kUsedRows) {
    hn::Vec<hn::ScalableTag<Sum>> tile[kRows][kVectors];
    start_tile<kUsedRows>(tile, product, row);
    if constexpr (kIsFloat && kUsedRows == kTileRows) {
      // The hardware finds rows that follow each other by itself.
      if (product.sums.pitch > product.columns * 4) {
        fetch_tile<kUsedRows, kVectors>(product.sums.from_row(row).to_read());
      }
      if (product.residual.data != nullptr) fetch_tile<kUsedRows, kVectors>(product.residual.from_row(row));
    }
    Products::reorder(tile);
    const std::byte* panel = product.panel;
    for_each_piece<kUsedRows, kRows>(product, row, [&](const auto& rows, int64_t offset) STAFFA_INLINED {
      Products::accumulate(tile, rows, offset, panel, product.groups, fetcher);
    });
    Products::reorder(tile);
    store_tile<kIsFloat, kUsedRows>(tile, product, row);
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
  for_each_height<kVectors <= kTallVectors>(
      rows, [&](auto height, int64_t first, int64_t end)
                STAFFA_INLINED { multiply_tiles<Products, height, kVectors>(product, first, end, fetcher); });
}

#if HWY_ARCH_X86
template <typename Products, int kRows, int kVectors>
HWY_NOINLINE void multiply_narrow_tiles(const Product& product, int64_t first_row, int64_t end_row) {
  for (int64_t row = first_row; row < end_row; row += kRows) {
    FloatVector pairs[kRows][kVectors];
    for_tile<kRows, kVectors>([&](int r, int v) STAFFA_INLINED { pairs[r][v] = hn::Zero(FloatTag()); });
    Products::reorder(pairs);
    const std::byte* panel = product.panel;
    for_each_piece<kRows, kRows>(product, row, [&](const auto& rows, int64_t offset) STAFFA_INLINED {
      Products::accumulate_pairs(pairs, rows, offset, panel, product.groups);
    });
    Products::reorder(pairs);
    FloatVector tile[kRows][1];
    start_tile<kRows>(tile, product, row);
    for_tile<kRows, 1>([&](int r, int) STAFFA_INLINED {
      tile[r][0] = Products::add_pairs(tile[r][0], pairs[r][0], pairs[r][kVectors - 1]);
    });
    store_tile<Products::kElementBytes == 4, kRows>(tile, product, row);
  }
}

template <typename Products>
void multiply_narrow(const Product& product) {
  with_flag(product.columns <= kLanes / 2, [&](auto is_half) STAFFA_INLINED {
    for_each_height<is_half>(product.row_count, [&](auto height, int64_t first, int64_t end) STAFFA_INLINED {
      multiply_narrow_tiles<Products, height, is_half ? 1 : 2>(product, first, end);
    });
  });
}
#endif

template <typename Products>
Multiplier multiplier() {
  Multiplier made{multiply<Products>, Products::kGroup, Products::kElementBytes, Products::kCodeOffset};
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  made.multiply_narrow = multiply_narrow<Products>;
#endif
  return made;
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
