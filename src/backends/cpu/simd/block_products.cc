// Products with weights that are quantised in blocks. They are read where they lie, and become floats only in
// registers or in a few rows of working memory.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/block_products.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// One chunk of one row. Without zero points, codes count from their middle.
template <int kBits, bool kHasZeroPoints>
class Chunk {
 public:
  static constexpr int kFields = 32 / kBits;

  HWY_INLINE Chunk(const BlockRows& rows, int64_t row, int64_t chunk, int64_t lanes) {
    const FloatTag d;
    const auto of_blocks = [&](const float* first, int64_t readable) STAFFA_INLINED {
      // A block has a multiple of 32 weights.
      if constexpr (kLanes * kFields <= 32) return hn::Set(d, *first);
      return hn::TableLookupLanes(load_first(d, first, readable),
                                  hn::SetTableIndices(d, rows.lane_blocks + chunk * kLanes));
    };
    const float* scales = rows.scales.row<float>(row) + rows.first_blocks[chunk];
    scales_ = of_blocks(scales, rows.scales_end - scales);
    zeros_ = kHasZeroPoints ? of_blocks(rows.zero_points.row<float>(row) + rows.first_blocks[chunk], kLanes)
                            : hn::Set(d, 1 << kBits >> 1);
    const uint8_t* codes = rows.codes.row<uint8_t>(row) + chunk * kLanes * 4;
    words_ = held(hn::BitCast(Words(), load_first(hn::Repartition<uint8_t, Words>(), codes, lanes * 4)));
    // A narrow vector would fetch each cache line many times.
    if constexpr (kLanes > 4) {
      Fetcher{reinterpret_cast<uintptr_t>(codes) + kCodesAhead}.step();
      Fetcher{reinterpret_cast<uintptr_t>(scales) + kCodesAhead / 4}.step();
    }
  }

  HWY_INLINE FloatVector scales() const { return scales_; }

  template <int kField>
  HWY_INLINE FloatVector steps() const {
#if HWY_TARGET == HWY_AVX3
    if constexpr (kLooksUp) {
      const FloatVector codes =
          hn::ConvertTo(FloatTag(), hn::And(hn::Iota(IntTag(), 0), hn::Set(IntTag(), (1 << kBits) - 1)));
      const auto look_up = [&](FloatVector table) STAFFA_INLINED {
        return FloatVector{_mm512_permutexvar_ps(hn::ShiftRight<kField * kBits>(words_).raw, table.raw)};
      };
      return kHasZeroPoints ? look_up(codes) - zeros_ : look_up(codes - zeros_);
    }
#endif
    // The field is converted where it lies, and scaled down. The top one is moved, for the sake of its sign.
    constexpr int kPlace = kField + 1 < kFields ? kField * kBits : 0;
    const auto field = kField + 1 < kFields ? hn::And(words_, hn::Set(Words(), ((1U << kBits) - 1) << kPlace))
                                            : hn::ShiftRight<32 - kBits>(words_);
#if HWY_ARCH_ARM_A64
    return FloatVector(kPlace > 0 ? vcvtq_n_f32_u32(field.raw, kPlace > 0 ? kPlace : 1)
                                  : vcvtq_f32_u32(field.raw)) -
           zeros_;
#else
    return hn::MulSub(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), field)),
                      hn::Set(FloatTag(), 1.0F / (1 << kPlace)), zeros_);
#endif
  }

  // Calls `visit(field)` with each as a constant.
  template <int kField = 0, typename Visit>
  static HWY_INLINE void for_each_field(const Visit& visit) {
    visit(std::integral_constant<int, kField>());
    if constexpr (kField + 1 < kFields) for_each_field<kField + 1>(visit);
  }

 private:
  using Words = hn::ScalableTag<uint32_t>;
  static constexpr uintptr_t kCodesAhead = 512;
  // One vector then holds every code.
  static constexpr bool kLooksUp = HWY_TARGET == HWY_AVX3 && kBits <= 4;

  hn::Vec<Words> words_;
  FloatVector scales_;
  FloatVector zeros_;
};

// The rows in hand lie `row_step` apart, so that each is one long stream for the prefetcher.
template <typename Chunk, int kRows, int kLines>
HWY_INLINE void multiply_some(const BlockRows& rows, int64_t first_row, int64_t row_step, RowsIn lines,
                              RowsOut sums) {
  const FloatTag d;
  FloatVector totals[kRows][kLines];
  for_tile<kRows, kLines>([&](int r, int line) STAFFA_INLINED { totals[r][line] = hn::Zero(d); });
  for_each_vector(rows.words, [&](int64_t word, int64_t lanes) STAFFA_INLINED {
    STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
      const Chunk chunk(rows, first_row + r * row_step, word / kLanes, lanes);
      FloatVector parts[kLines];
      chunk.for_each_field([&](auto field) STAFFA_INLINED {
        const FloatVector steps = chunk.template steps<field>();
        STAFFA_UNROLL for (int line = 0; line < kLines; ++line) {
          const FloatVector x = hn::LoadU(d, lines.row<float>(line) + word * chunk.kFields + field * kLanes);
          parts[line] = field == 0 ? steps * x : hn::MulAdd(steps, x, parts[line]);
        }
      });
      STAFFA_UNROLL for (int line = 0; line < kLines; ++line) totals[r][line] =
          hn::MulAdd(parts[line], chunk.scales(), totals[r][line]);
    }
  });
  for_tile<kRows, kLines>([&](int r, int line) STAFFA_INLINED {
    sums.row<float>(line)[first_row + r * row_step] = hn::GetLane(hn::SumOfLanes(d, totals[r][line]));
  });
}

template <typename Chunk, int kLines = 4>
void multiply_blocks(const BlockRows& given, RowsIn lines, int64_t line_count, RowsOut sums) {
  constexpr int kRows = kLines == 1 ? 4 : 1;
  const BlockRows rows = given;
  const int64_t share = rows.count / kRows;
  int64_t line = 0;
  for (; line + kLines <= line_count; line += kLines) {
    for (int64_t row = 0; row < share; ++row)
      multiply_some<Chunk, kRows, kLines>(rows, row, share, lines.from_row(line), sums.from_row(line));
    for (int64_t row = share * kRows; row < rows.count; ++row)
      multiply_some<Chunk, 1, kLines>(rows, row, 0, lines.from_row(line), sums.from_row(line));
  }
  if constexpr (kLines > 1) {
    if (line < line_count)
      multiply_blocks<Chunk, kLines / 2>(rows, lines.from_row(line), line_count - line, sums.from_row(line));
  }
}

template <typename Chunk>
void widen_blocks(const BlockRows& given, int64_t first_chunk, int64_t end_chunk, RowsOut reals) {
  const BlockRows rows = given;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t index = first_chunk; index < end_chunk; ++index) {
      const int64_t lanes = std::min(rows.words - index * kLanes, kLanes);
      const Chunk chunk(rows, row, index, lanes);
      float* to = reals.row<float>(row) + (index - first_chunk) * chunk.kFields * kLanes;
      chunk.for_each_field([&](auto field) STAFFA_INLINED {
        hn::StoreU(chunk.template steps<field>() * chunk.scales(), FloatTag(), to + field * lanes);
      });
    }
  }
}

template <int kBits, bool kHasZeroPoints>
BlockKernels block_kernels() {
  return {multiply_blocks<Chunk<kBits, kHasZeroPoints>>, widen_blocks<Chunk<kBits, kHasZeroPoints>>};
}

BlockKernels find_block_kernels(int64_t bits, bool has_zero_points) {
  if (bits == 2) return has_zero_points ? block_kernels<2, true>() : block_kernels<2, false>();
  if (bits == 4) return has_zero_points ? block_kernels<4, true>() : block_kernels<4, false>();
  return has_zero_points ? block_kernels<8, true>() : block_kernels<8, false>();
}

void add_block_products(Microkernels& kernels) { kernels.find_block_kernels = find_block_kernels; }

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_block_products(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_block_products)(kernels);
}
#endif
