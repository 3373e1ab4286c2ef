// The matrix product, a tile of rows and vectors at a time, and the requantisation of its sums.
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
HWY_INLINE void fetch_tile(const float* first, int64_t stride) {
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
    STAFFA_UNROLL for (int c = 0; c < kVectors * kLanes; c += 16) __builtin_prefetch(first + r * stride + c);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_to_tile(FloatVector (&tile)[kRows][kVectors], const float* first, int64_t stride) {
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
    STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) tile[r][v] =
        tile[r][v] + hn::LoadU(FloatTag(), first + r * stride + v * kLanes);
  }
}

// The last vector goes through `edge` when it is partial and the vector unit has no masks: a call to memcpy
// would spill the tile.
template <typename Products, int kUsedRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const Product& product, int64_t first_row, int64_t end_row,
                                 Fetcher& shared) {
  using Sum = typename Products::Sum;
  constexpr int kRows = std::max(kUsedRows, Products::kRowMultiple);
  constexpr int kLast = kVectors - 1;
  const hn::ScalableTag<Sum> d;
  const int64_t last_lanes = product.columns - kLast * kLanes;
  const bool is_partial = last_lanes < kLanes;
  alignas(64) Sum edge[kUsedRows][kLanes];
  static constexpr Sum kZeros[kVectors * kLanes] = {};
  Fetcher fetcher = shared;

  for (int64_t row = first_row; row < end_row; row += kUsedRows) {
    const int64_t start_stride = product.start_stride;
    const Sum* start =
        product.start != nullptr ? static_cast<const Sum*>(product.start) + row * start_stride : kZeros;
    // A bias is padded, and sums are not.
    const bool starts_at_edge = is_partial && start_stride != 0;
    for (int r = 0; starts_at_edge && r < kUsedRows; ++r) {
      hn::Store(load_first(d, start + r * start_stride + kLast * kLanes, last_lanes), d, edge[r]);
    }
    hn::Vec<decltype(d)> tile[kRows][kVectors];
    STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
      const int used = std::min(r, kUsedRows - 1);
      STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = hn::LoadU(
            d, v == kLast && starts_at_edge ? edge[used] : start + used * start_stride + v * kLanes);
      }
    }

    const int64_t stride = product.sums_stride;
    Sum* const sums = static_cast<Sum*>(product.sums) + row * stride;
    if constexpr (std::is_same_v<Sum, float>) {
      // The hardware finds rows that follow each other by itself.
      if (stride > product.columns) fetch_tile<kUsedRows, kVectors>(sums, stride);
      if (product.residual != nullptr) {
        fetch_tile<kUsedRows, kVectors>(product.residual + row * stride, stride);
      }
    }
    Products::reorder(tile);
    const std::byte* panel = product.panel;
    int64_t tap = 0;
    do {
      const std::byte* rows[kRows];
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
        rows[r] = product.rows[tap * product.row_count + row + std::min(r, kUsedRows - 1)] + product.offset;
      }
      Products::accumulate(tile, rows, panel, product.groups, fetcher);
    } while (++tap < product.taps);
    Products::reorder(tile);

    if constexpr (std::is_same_v<Sum, float>) {
      if (product.residual != nullptr) add_to_tile(tile, product.residual + row * stride, stride);
    }
    const FloatVector low = hn::Set(FloatTag(), product.clamp.low);
    const FloatVector high = hn::Set(FloatTag(), product.clamp.high);
    STAFFA_UNROLL for (int r = 0; r < kUsedRows; ++r) {
      STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) {
        if constexpr (std::is_same_v<Sum, float>) tile[r][v] = clamped(tile[r][v], low, high);
        hn::StoreU(tile[r][v], d, v == kLast && is_partial ? edge[r] : sums + r * stride + v * kLanes);
      }
    }
    for (int r = 0; is_partial && r < kUsedRows; ++r) {
      store_first(hn::Load(d, edge[r]), d, sums + r * stride + kLast * kLanes, last_lanes);
    }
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
  const int64_t whole = rows / kTileRows * kTileRows;
  const int64_t passes = std::max<int64_t>(rows / kTileRows, 1);
  Fetcher fetcher{reinterpret_cast<uintptr_t>(product.next),
                  std::min(kCacheLine, (kVectors * kLanes * 4 + passes - 1) / passes)};
  if (whole > 0) multiply_tiles<Products, kTileRows, kVectors>(product, 0, whole, fetcher);
  const int64_t even = rows - rows % 2;
  if (even - whole == 4) multiply_tiles<Products, 4, kVectors>(product, whole, even, fetcher);
  if (even - whole == 2) multiply_tiles<Products, 2, kVectors>(product, whole, even, fetcher);
  if (even < rows) multiply_tiles<Products, 1, kVectors>(product, even, rows, fetcher);
}

template <typename Products>
Multiplier multiplier() {
  return {multiply<Products>, Products::kGroup, Products::kElementBytes, Products::kCodeOffset};
}

void requantize(const Requantization& given, const OutputStage& stage) {
  const Requantization block = given;
  for_each_vector(block.channels, [&](int64_t c, int64_t count) STAFFA_INLINED {
    const CodeWriter<IntTag> write(stage, block.first_channel + c);
    for (int64_t row = 0; row < block.rows; ++row) {
      write(hn::LoadU(IntTag(), block.sums + row * block.sums_stride + c),
            block.output + row * block.output_stride + c, count);
    }
  });
}

void requantize_wide(const WideSums& given, const OutputStage& stage) {
  const WideSums row = given;
  const IntTag d;
  const hn::Rebind<uint16_t, IntTag> words;
  const CodeLimits<IntTag> limits(stage.codes);
  for_each_vector(row.channels, [&](int64_t c, int64_t count) STAFFA_INLINED {
    const int64_t channel = row.first_channel + c;
    IntVector sums = hn::LoadU(d, row.low + c);
    if (stage.low_bias != nullptr) sums = hn::Add(sums, hn::LoadU(d, stage.low_bias + channel));
    sums = hn::Add(hn::ShiftRightSame(sums, row.right),
                   hn::LoadU(d, static_cast<const int32_t*>(stage.bias) + channel));
    if (row.high != nullptr) sums = hn::Add(sums, hn::ShiftLeftSame(hn::LoadU(d, row.high + c), row.left));
    if (stage.masks != nullptr)
      sums = shifted(d, hn::And(sums, hn::LoadU(d, stage.masks + channel)), stage, channel);
    const IntVector codes = limits(multiply_q31(d, sums, hn::LoadU(d, stage.multipliers + channel)));
    if (!row.output.is_wide) return store_codes(codes, d, row.output.bytes + c, count);
    store_first(hn::DemoteTo(words, codes), words, reinterpret_cast<uint16_t*>(row.output.bytes) + c, count);
  });
}

void multiply_wide(CodesIn codes, int32_t zero_point, int32_t mask, const int16_t* weights, int32_t* sums,
                   int64_t channels) {
  const IntTag d;
  for_each_vector(channels, [&](int64_t c, int64_t count) STAFFA_INLINED {
    const IntVector own =
        codes.is_wide
            ? hn::PromoteTo(d, load_first(hn::Rebind<uint16_t, IntTag>(),
                                          reinterpret_cast<const uint16_t*>(codes.bytes) + c, count))
            : load_codes(d, codes.bytes + c, count);
    const IntVector factors = hn::PromoteTo(d, hn::LoadU(hn::Rebind<int16_t, IntTag>(), weights + c));
    const IntVector steps = hn::Sub(hn::And(own, hn::Set(d, mask)), hn::Set(d, zero_point & mask));
    hn::StoreU(hn::Add(hn::LoadU(d, sums + c), hn::Mul(steps, factors)), d, sums + c);
  });
}

void scale_channels(const ChannelScaling& given) {
  const ChannelScaling job = given;
  const IntTag d;
  const CodeLimits<IntTag> limits({0, job.codes.low, job.codes.high});
  for (int64_t at = 0; at < job.positions * job.channels; at += job.channels) {
    for_each_vector(job.channels, [&](int64_t c, int64_t count) STAFFA_INLINED {
      const IntVector codes =
          hn::PromoteTo(d, load_first(hn::Rebind<uint16_t, IntTag>(), job.input + at + c, count));
      const IntVector sums =
          hn::Add(hn::Mul(codes, hn::LoadU(d, job.multipliers + c)), hn::LoadU(d, job.offsets + c));
      store_codes(limits(hn::Shr(sums, hn::LoadU(d, job.shifts + c))), d, job.output + at + c, count);
    });
  }
}

void add_products([[maybe_unused]] ByteProduct product, Microkernels& kernels) {
  kernels.lanes = kLanes;
  kernels.panel_vectors = kPanelVectors;
  kernels.floats = multiplier<FloatProducts>();
  kernels.words = multiplier<WordProducts>();
  kernels.requantize = requantize;
  kernels.requantize_wide = requantize_wide;
  kernels.scale_channels = scale_channels;
  kernels.multiply_wide = multiply_wide;
#if HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
  if (product == ByteProduct::kDot) kernels.bytes = multiplier<DotProducts>();
#endif
#if HWY_ARCH_ARM_A64
  if (product == ByteProduct::kMatrix) kernels.bytes = multiplier<MatrixProducts>();
#endif
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_products(int64_t target, ByteProduct product, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_products)(product, kernels);
}
#endif
