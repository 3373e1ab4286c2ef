// Copies of short rows, and transposition.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/copies.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Each row is two moves, which overlap unless it is twice their size.
template <int64_t kBytes>
HWY_INLINE void copy_short_rows(RowsIn input, RowsOut output, int64_t rows, int64_t bytes) {
  if constexpr (kBytes > 1) {
    if (bytes < kBytes) return copy_short_rows<kBytes / 2>(input, output, rows, bytes);
  }
  const auto move = [&](int64_t row, int64_t at) STAFFA_INLINED {
    if constexpr (kBytes < 16) {
      std::memcpy(output.from_row(row).data + at, input.from_row(row).data + at, kBytes);
    } else {
      const hn::FixedTag<uint8_t, kBytes> d;
      hn::StoreU(hn::LoadU(d, input.row<uint8_t>(row) + at), d, output.row<uint8_t>(row) + at);
    }
  };
  if (bytes == kBytes) {
    for (int64_t row = 0; row < rows; ++row) move(row, 0);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at + kBytes < bytes; at += kBytes) move(row, at);
    move(row, bytes - kBytes);
  }
}

// The compiler makes vector code of this.
template <typename T>
HWY_INLINE void copy_every_other(const std::byte* HWY_RESTRICT input, std::byte* HWY_RESTRICT output,
                                 int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(output + i * sizeof(T), input + 2 * i * sizeof(T), sizeof(T));
}

void copy_rows(RowsIn input, RowsOut output, int64_t rows, int64_t bytes) {
  constexpr int64_t kLongRow = 1024;
  if (input.pitch == bytes && output.pitch == bytes) bytes *= std::exchange(rows, 1);
  if (bytes >= kLongRow) {
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(output.from_row(row).data, input.from_row(row).data, bytes);
    return;
  }
  if (input.pitch == 2 * bytes && output.pitch == bytes) {
    if (bytes == 1) return copy_every_other<uint8_t>(input.data, output.data, rows);
    if (bytes == 2) return copy_every_other<uint16_t>(input.data, output.data, rows);
    if (bytes == 4) return copy_every_other<uint32_t>(input.data, output.data, rows);
  }
  if (bytes > 0) copy_short_rows<4 * kLanes>(input, output, rows, bytes);
}

// Planes of colour become pixels.
template <typename T>
HWY_INLINE int64_t interleave_three(RowsIn input, int64_t columns, T* output) {
  const hn::ScalableTag<T> d;
  int64_t c = 0;
  for (; c + kLanesOf<decltype(d)> <= columns; c += kLanesOf<decltype(d)>) {
    hn::StoreInterleaved3(hn::LoadU(d, input.row<T>(0) + c), hn::LoadU(d, input.row<T>(1) + c),
                          hn::LoadU(d, input.row<T>(2) + c), d, output + 3 * c);
  }
  return c;
}

// A square of 16-byte rows. Where the input has fewer rows, the last one is repeated.
template <typename T>
HWY_INLINE void transpose_square(RowsIn input, int64_t rows, RowsOut output, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  const hn::FixedTag<T, kSide> d;
  hn::Vec<decltype(d)> square[kSide];
  STAFFA_UNROLL for (int64_t r = 0; r < kSide; ++r) square[r] =
      hn::LoadU(d, input.row<T>(std::min(r, rows - 1)));
  STAFFA_UNROLL for (int64_t round = 1; round < kSide; round *= 2) {
    hn::Vec<decltype(d)> before[kSide];
    STAFFA_UNROLL for (int64_t r = 0; r < kSide; ++r) before[r] = square[r];
    STAFFA_UNROLL for (int64_t r = 0; r < kSide / 2; ++r) {
      square[2 * r] = hn::InterleaveLower(d, before[r], before[r + kSide / 2]);
      square[2 * r + 1] = hn::InterleaveUpper(d, before[r], before[r + kSide / 2]);
    }
  }
  STAFFA_UNROLL for (int64_t c = 0; c < kSide; ++c) {
    if (c < columns) hn::StoreU(square[c], d, output.row<T>(c));
  }
}

template <typename T>
void transpose(RowsIn input, int64_t rows, int64_t columns, RowsOut output) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kSide = 16 / kSize;
  const auto square_at = [&](int64_t r, int64_t c, int64_t height, int64_t width) STAFFA_INLINED {
    transpose_square<T>(input.from_row(r) + c * kSize, height, output.from_row(c) + r * kSize, width);
  };
  // A short row or column spills into the next one, so the last few are left to the plain loop.
  int64_t done_rows = 0;
  int64_t done_columns = 0;
  if (rows >= kSide && columns >= kSide) {
    // A band of rows fills the cache lines that it starts. The last square each way overlaps the one before.
    for (int64_t first = 0; first < rows; first += 4 * kSide) {
      for (int64_t c = 0; c < columns; c += kSide) {
        for (int64_t r = first; r < std::min(first + 4 * kSide, rows); r += kSide) {
          square_at(std::min(r, rows - kSide), std::min(c, columns - kSide), kSide, kSide);
        }
      }
    }
    return;
  }
  if (rows == 3 && output.pitch == 3 * kSize) {
    done_columns = interleave_three(input, columns, output.row<T>(0));
  } else if (rows < kSide && output.pitch == rows * kSize) {
    for (; (columns - done_columns - kSide + 1) * rows >= kSide; done_columns += kSide)
      square_at(0, done_columns, rows, kSide);
  } else if (columns < kSide && input.pitch == columns * kSize) {
    for (; (rows - done_rows - kSide + 1) * columns >= kSide; done_rows += kSide)
      square_at(done_rows, 0, kSide, columns);
  }
  for (int64_t r = done_rows; r < rows; ++r) {
    for (int64_t c = done_columns; c < columns; ++c) output.row<T>(c)[r] = input.row<T>(r)[c];
  }
}

void add_copies(Microkernels& kernels) {
  kernels.copy_rows = copy_rows;
  kernels.transpose = {transpose<uint8_t>, transpose<uint16_t>, transpose<uint32_t>};
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_copies(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_copies)(kernels);
}
#endif
