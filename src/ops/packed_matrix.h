// A matrix of weights in blocks of 32 along each row, laid out for the DSP's vectors. No file holds this
// layout.
//
// A weight is 2^exponent * (scale * code / 2^(bits - 1) + offset). The exponent is its row's, and the scale
// and the offset, of 16 bits, are its block's.
//
// A tile has 64 rows. It is a vector of exponents and then, for each block, the vectors of codes, one of
// scales, and one of offsets if there are any. Row r of a tile has the word r % 32 of each vector. Of
// exponents, scales and offsets it has the half r / 32. Codes are stored with 2^(bits - 1) added, four to a
// word: those of 4 bits in the half r / 32 of each byte, and those of 8 bits in every other vector. Those of
// 16 bits are two planes of bytes, the high ones first. Codes of 5 or 6 bits have their high four as those of
// 4 bits do. Each lower bit then has a vector for each half of the tile's rows, where the code i has bit i /
// 4 of byte i % 4. With 6 bits, each half of a block has a scale.
//
// The matrix unit has no scales for blocks, so the DSP multiplies them in, and rounds each row to bytes. The
// terms for that follow the last tile, in six vectors for each tile. Four are the unit's tables for its two
// halves, which turn a row's sums into 16-bit codes. Then come each row's gain, which brings its largest
// weight to 127, and the exponent of those codes.
#pragma once

#include <functional>
#include <span>

#include "base/arithmetic.h"

namespace staffa {

struct PackedLayout {
  static constexpr int64_t kBlock = 32;
  static constexpr int64_t kTileRows = 64;
  static constexpr int64_t kDeepest = 1 << 16;

  int64_t blocks() const { return ceil_div(depth, kBlock); }
  int64_t scales_in_block() const { return bits == 6 ? 2 : 1; }
  // Fails on sizes or a width that cannot be packed.
  int64_t bytes() const;
  // Where the terms for the matrix unit start.
  int64_t tiles_bytes() const;

  int64_t rows;
  int64_t depth;
  int64_t bits;  // 4, 5, 6, 8 or 16.
  bool has_offsets;
  bool is_for_matrix_unit = false;
};

// One row, where a weight is scale * code + offset. For 16 bits it is only `reals`, which are rounded to
// codes.
struct SourceRow {
  std::span<int8_t> codes;
  std::span<float> scales;
  std::span<float> offsets;
  std::span<float> reals;
};

// `read_row(index, row)` fills the row. Fails on a code that is out of range, and on a number that is not
// finite.
void pack_matrix(const PackedLayout& layout, const std::function<void(int64_t, const SourceRow&)>& read_row,
                 std::byte* packed);

struct UnitRowTerms {
  int32_t factor;  // These two are the words of the unit's table.
  int32_t bias;
  int32_t gain;
  int32_t exponent;
};

// Finds the parts of one row.
class PackedRow {
 public:
  PackedRow(const PackedLayout& layout, int64_t row);

  int32_t exponent(const std::byte* packed) const { return half_at(packed, tile_); }
  int32_t scale(const std::byte* packed, int64_t block, int64_t part) const;
  int32_t offset(const std::byte* packed, int64_t block) const;
  int32_t code(const std::byte* packed, int64_t index) const;

  void set_exponent(std::byte* packed, int32_t exponent) const { set_half(packed, tile_, exponent); }
  void set_block(std::byte* packed, int64_t block, std::span<const int32_t> scales, int32_t offset,
                 std::span<const int32_t> codes) const;
  void set_unit_terms(std::byte* packed, const UnitRowTerms& terms) const;

 private:
  int64_t codes_at(int64_t block) const;
  int64_t scales_at(int64_t block) const;
  int64_t byte_of(int64_t place) const;
  int64_t low_bit_at(int64_t place, int64_t plane) const;
  int32_t half_at(const std::byte* packed, int64_t vector) const;
  void set_half(std::byte* packed, int64_t vector, int32_t value) const;

  PackedLayout layout_;
  int64_t tile_;  // In bytes, as all places are.
  int64_t unit_terms_;
  int64_t lane_;
  int64_t half_;
};

}  // namespace staffa
