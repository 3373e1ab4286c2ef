// What the loops of the matrix product take, and how its sums become codes.
#pragma once

#include <cstddef>

#include "ops/fixed_point.h"

namespace staffa::cpu {

// The most float32 lanes of any vector unit.
constexpr int64_t kMostLanes = 16;
// Tables for each channel are padded by this many, which is a vector of 16-bit codes.
constexpr int64_t kSpareChannels = 2 * kMostLanes;
constexpr int64_t kTileRows = 6;
// Where a panel is narrow, a tile has this many.
constexpr int64_t kTallTileRows = 2 * kTileRows;

// Rows of memory that lie `pitch` bytes apart.
template <typename Byte>
struct Pitched {
  Pitched operator+(int64_t bytes) const { return {data + bytes, pitch}; }
  Pitched from_row(int64_t row) const { return *this + row * pitch; }
  Pitched<const std::byte> to_read() const { return {data, pitch}; }
  template <typename T>
  auto* row(int64_t index) const {
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(data + index * pitch);
  }

  Byte* data = nullptr;
  int64_t pitch = 0;
};
using RowsIn = Pitched<const std::byte>;
using RowsOut = Pitched<std::byte>;

template <typename T>
RowsIn rows_in(const T* first, int64_t stride) {
  return {reinterpret_cast<const std::byte*>(first), stride * int64_t{sizeof(T)}};
}
template <typename T>
RowsOut rows_out(T* first, int64_t stride) {
  return {reinterpret_cast<std::byte*>(first), stride * int64_t{sizeof(T)}};
}

// Rows times one panel of the right-hand matrix, whose layout is [depth / group][column][group].
// Sums are float32 or int32.
struct Product {
  RowsIn rows;
  int64_t piece_pitch;             // In bytes, from each piece of those rows to the next.
  const std::byte* const* pieces;  // If not null it gives the rows, as [piece][row].
  int64_t row_count;
  int64_t piece_count;
  int64_t offset;  // In bytes, added to every piece's address.
  int64_t groups;  // Of depth, in each piece.
  const std::byte* panel;
  int64_t columns;
  RowsIn start;  // What the sums start from; null for zeros. With no pitch, it is padded.
  RowsOut sums;
  Clamp clamp;            // For float32, as is the next.
  RowsIn residual;        // If not null, it is added before the clamp. It needs whole vectors.
  const std::byte* next;  // Memory to fetch meanwhile, as large as this panel.
};

// One arithmetic of the matrix product. Integer sums wrap, and no product saturates.
struct Multiplier {
  // The best form for a matrix whose rows come in pieces of that depth.
  Multiplier suited_to(int64_t depth, int64_t vectors) const {
    if (multiply_narrow == nullptr || vectors > 1 || depth % (2 * group) != 0) return *this;
    return {multiply_narrow, 2 * group, element_bytes, code_offset};
  }

  void (*multiply)(const Product&) = nullptr;
  int64_t group = 1;
  int64_t element_bytes = 4;  // Of either operand: float32, int16, or a code and an int8 weight.
  int32_t code_offset = 0;    // What it subtracts from each code.
  void (*multiply_narrow)(const Product&) =
      nullptr;  // For a single vector of columns, in groups twice as deep.
};

// Makes operands of codes: ((code >> shift) & mask) - offset. The shift is 0 or 8, and the mask keeps a byte
// or both. An operand of one byte has no offset.
struct Conversion {
  int64_t code_bytes = 1;
  int64_t operand_bytes = 2;
  int32_t shift = 0;
  uint16_t mask = UINT16_MAX;
  uint16_t offset = 0;
};

// How the sums of each channel become outputs.
struct OutputStage {
  const void* bias = nullptr;  // Integer sums may have none. It is added once they have lost `drop` bits.
  Clamp clamp;
  int32_t drop = 0;
  // The two members of each channel's Rescale.
  const int32_t* multipliers = nullptr;
  const int32_t* shifts = nullptr;
  bool shifts_left = false;  // Or a result may leave no room in 32 bits for the zero point.
  bool shifts_right = false;
  // If not null, float32 holds these factors exactly, and so every sum that does not saturate the output.
  const float* factors = nullptr;
  OutputCodes codes{};
};

// The sums must be followed by kSpareChannels that can be read.
struct Requantization {
  RowsIn sums;
  int64_t rows;
  int64_t first_channel;
  int64_t channels;
  RowsOut output;
};

// Rows of weights that are quantised in blocks, as a BlockMatMul stores them. A *chunk* is one vector of
// 32-bit words. The kernels take each chunk's weights field by field, and so in another order than they have.
struct BlockRows {
  RowsIn codes;
  int64_t words;  // In a row.
  RowsIn scales;
  const float* scales_end;
  RowsIn zero_points;  // Floats, padded by kMostLanes, if it has any.
  // For each chunk, the block of its first word, and each word's block counted from that one.
  const int32_t* first_blocks;
  const int32_t* lane_blocks;
  int64_t count;
};

struct BlockKernels {
  // sums[line][row] gets the product of that row with a line, which is in the kernels' order.
  void (*multiply)(const BlockRows&, RowsIn lines, int64_t line_count, RowsOut sums) = nullptr;
  // Writes some chunks of each row as floats. A short last chunk has no gaps, and may spill by a vector.
  void (*widen)(const BlockRows&, int64_t first_chunk, int64_t end_chunk, RowsOut reals) = nullptr;
};

}  // namespace staffa::cpu
