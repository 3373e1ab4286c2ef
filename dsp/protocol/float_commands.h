// The commands on float32 tensors, which integer vector code computes. `src/ops/packed_product.h` defines the
// arithmetic of the products, and `src/ops/packed_matrix.h` the layout of their weights.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

// `a` and the output have `rows` of `length`. `b` is one such row, or else one vector of equal numbers.
struct FloatPairs {
  // The first three round as IEEE 754 does. The last is a * sigmoid(b).
  enum class Function : uint32_t { kAdd, kSubtract, kMultiply, kGate };

  Ref a;
  Ref b;
  Ref output;
  uint32_t rows;
  uint32_t length;
  uint32_t b_is_row;
  Function function;
};

// Divides each row by the root of its mean square plus `epsilon`.
struct RmsNorm {
  static constexpr uint32_t kLongest = 1 << 18;

  Ref input;
  Ref output;
  uint32_t rows;
  uint32_t length;
  float reciprocal_length;
  float epsilon;
};

constexpr uint32_t kBlockLength = 32;

// What a block of a row has beside its codes.
struct BlockTerms {
  int32_t start;  // -128 times the sum of its codes. A narrow block has 8 more, for rounding.
  int32_t scale;  // In both halves.
  // The first block has these two for the row. They turn a sum into a float.
  int32_t exponent;
  int32_t poison;  // Every bit, which is a NaN, if the row is not finite. Else none.
  int32_t unused[4];
};
static_assert(sizeof(BlockTerms) == kBlockLength);

// Rows as signed codes in blocks. A row is planes of equal size: the BlockTerms, the codes, and for wide
// codes, whose high bytes those were, the low bytes.
struct BlockRows {
  static constexpr uint32_t kDeepest = 1 << 16;

  constexpr uint32_t blocks() const { return (depth + kBlockLength - 1) / kBlockLength; }
  constexpr uint32_t plane_bytes() const { return vectors_for(depth) * kVectorBytes; }
  constexpr uint32_t row_bytes() const { return plane_bytes() * (1 + code_bytes(is_wide)); }

  Ref place;
  uint32_t count;
  uint32_t depth;
  uint32_t is_wide;
};

struct MakeBlocks {
  Ref input;
  BlockRows rows;
};

struct BlockProduct {
  static constexpr uint32_t kTileColumns = 2 * kWordLanes;

  constexpr uint32_t tiles() const { return (columns + kTileColumns - 1) / kTileColumns; }
  constexpr uint32_t tile_vectors() const { return 1 + rows.blocks() * (2 * bits + 1 + has_offsets); }

  BlockRows rows;  // Wide, if the weights have 16 bits.
  Ref weights;
  Ref output;
  uint32_t columns;
  uint32_t bits;
  uint32_t has_offsets;
};

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_FLOAT_COMMANDS(X) \
  X(FloatPairs, float_pairs)         \
  X(RmsNorm, rms_norm)               \
  X(MakeBlocks, make_blocks)         \
  X(BlockProduct, block_product)

}  // namespace staffa::dsp
