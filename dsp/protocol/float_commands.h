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

// x * sigmoid(x) * y. `src/ops/float_rows.h` says how exact it is.
struct GatedProduct {
  Ref x;
  Ref y;
  Ref output;
  uint32_t count;
};

// Divides each row by the root of its mean square plus `epsilon`, and may multiply it by a row of `scales`.
struct RmsNorm {
  static constexpr uint32_t kLongest = 1 << 18;

  Ref input;
  Ref output;
  uint32_t rows;
  uint32_t length;
  float reciprocal_length;
  float epsilon;
  Ref scales;
  uint32_t has_scales;
};

constexpr uint32_t kBlockLength = 32;
constexpr uint32_t row_blocks_for(uint32_t depth) { return (depth + kBlockLength - 1) / kBlockLength; }

// What a block of a row has beside its codes.
struct BlockTerms {
  int32_t start;  // -128 times the sum of its codes. A narrow block has 8 more, for rounding.
  int32_t scale;  // In both halves.
  // The first block has these two for the row. They turn a sum into a float.
  int32_t exponent;
  int32_t poison;        // Every bit, which is a NaN, if the row is not finite. Else none.
  int32_t second_start;  // -128 times the sum of its last 16 codes.
  int32_t unused[3];
};
static_assert(sizeof(BlockTerms) == kBlockLength);

// Rows as signed codes in blocks. A row is planes of equal size: the BlockTerms, the codes, and for wide
// codes, whose high bytes those were, the low bytes.
struct BlockRows {
  static constexpr uint32_t kDeepest = 1 << 16;

  constexpr uint32_t blocks() const { return row_blocks_for(depth); }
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

struct WeightFormat {
  constexpr bool is_known() const {
    return has_offsets <= 1 &&
           (bits == 4 || bits == 5 || bits == 8 || ((bits == 6 || bits == 16) && has_offsets == 0));
  }
  // Weights of 6 bits have a scale for each half of a block.
  constexpr uint32_t block_vectors() const { return 2 * bits + (bits == 6 ? 2 : 1) + has_offsets; }
  constexpr uint32_t tile_vectors(uint32_t blocks) const { return 1 + blocks * block_vectors(); }

  uint32_t bits;
  uint32_t has_offsets;
};

struct BlockProduct {
  static constexpr uint32_t kTileColumns = 2 * kWordLanes;

  constexpr uint32_t tiles() const { return (columns + kTileColumns - 1) / kTileColumns; }
  constexpr uint32_t tile_vectors() const { return format.tile_vectors(rows.blocks()); }

  BlockRows rows;  // Wide, if the weights have 16 bits.
  Ref weights;
  Ref output;
  uint32_t columns;
  WeightFormat format;
};

// The next three commands stand round a MatrixProduct with wide codes, which then does a BlockProduct's work.
// The unit has no scales for blocks, so each row of either operand has one. A tile has this many rows.
constexpr uint32_t kUnitRows = 32;
constexpr uint32_t unit_tiles_for(uint32_t rows) { return (rows + kUnitRows - 1) / kUnitRows; }

// What a packed matrix has for each tile of 64 rows. `src/ops/packed_matrix.h` describes it.
struct UnitTerms {
  int32_t tables[2][2 * kWordLanes];
  int16_t gains[kHalfLanes];
  int16_t exponents[kHalfLanes];
};

// Rounds rows of float32 to wide codes, as paired tiles. No row of codes is longer than 2^15, as a vector, so
// the unit's results fit 16 bits too. Each two rows get a vector of their two exponents.
struct MakeUnitRows {
  Ref input;
  uint32_t count;
  uint32_t depth;
  Ref tiles;
  Ref exponents;
};

// Multiplies packed codes by their scales, and rounds them to the bytes of deep passes.
struct UnpackWeights {
  Ref weights;
  Ref terms;
  uint32_t tiles;
  uint32_t blocks;
  WeightFormat format;
  Ref output;
  Ref tables;
};

// Turns the unit's results into rows of float32.
struct MakeFloats {
  Ref codes;
  Ref exponents;
  Ref terms;
  uint32_t count;
  uint32_t columns;
  Ref output;
  uint32_t output_pitch;
};

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_FLOAT_COMMANDS(X) \
  X(FloatPairs, float_pairs)         \
  X(GatedProduct, gated_product)     \
  X(RmsNorm, rms_norm)               \
  X(MakeBlocks, make_blocks)         \
  X(BlockProduct, block_product)     \
  X(MakeUnitRows, make_unit_rows)    \
  X(UnpackWeights, unpack_weights)   \
  X(MakeFloats, make_floats)

}  // namespace staffa::dsp
