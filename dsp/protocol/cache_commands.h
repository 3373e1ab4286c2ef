// The commands of a language model whose cache holds halves. `src/ops/half_cache.h` and
// `src/ops/float_rows.h` say what they compute.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

// Rows of halves, as [batch][head][row]. Strides are in bytes.
struct HalfRows {
  // The kernels take a row in pieces of up to this many.
  static constexpr uint32_t kLongest = 256;

  Ref start;
  uint32_t batch;
  uint32_t heads;
  uint32_t count;
  uint32_t length;
  uint32_t batch_stride;
  uint32_t head_stride;
  uint32_t row_stride;
};

// Rounds `count` rows to halves, and writes each to the row of the cache that its index names.
struct StoreHalves {
  static constexpr bool kMayFault = true;

  Ref input;
  uint32_t count;
  uint32_t length;
  Ref indices;
  uint32_t has_long_indices;
  Ref cache;
  uint32_t cache_rows;
  uint32_t row_stride;
  Ref receipt;  // It gets `count`.
};

struct TakeRows {
  static constexpr bool kMayFault = true;

  Ref input;
  uint32_t input_rows;
  uint32_t length;
  Ref indices;
  uint32_t count;
  Ref output;
};

// The rows are [batch][token][head]. Their `pairs` start at the element `first`, and the rest is not written.
struct RotatePairs {
  static constexpr int32_t kTurnBits = 28;

  Ref input;
  Ref turns;  // [token][cosines, sines][pair]
  Ref output;
  uint32_t batch;
  uint32_t tokens;
  uint32_t heads;
  uint32_t length;
  uint32_t first;
  uint32_t pairs;
  uint32_t is_interleaved;
};

// Rows are [batch][head][token]. A mask with fewer of any of those is repeated.
struct MaskRows {
  constexpr uint32_t row_for(uint32_t in_batch, uint32_t head, uint32_t token) const {
    const auto repeated = [](uint32_t index, uint32_t size) {
      return size == 1 ? 0 : (index < size ? index : index % size);
    };
    return (repeated(in_batch, batch) * heads + repeated(head, heads)) * tokens + repeated(token, tokens);
  }

  uint32_t batch;
  uint32_t heads;
  uint32_t tokens;
};

struct MaskedSoftmax {
  static constexpr uint32_t kLongest = 1 << 20;

  Ref input;
  Ref output;
  uint32_t batch;
  uint32_t heads;
  uint32_t tokens;
  uint32_t length;
  float scale;
  Ref mask;
  uint32_t mask_element_bytes;  // 2 or 4, or 0 for no mask.
  MaskRows mask_rows;
  Ref lines;  // One row for each worker.
};

// The vectors in which a worker keeps 32 rows of halves as codes: those, and a vector of their exponents.
constexpr uint32_t key_tile_vectors(uint32_t length) { return chunks_for(length) * kWordLanes + 1; }

// Multiplies rows of float32, [batch][head][row], by the transposes of matrices of halves.
struct HalfProduct {
  static constexpr uint32_t kBlockRows = 32;
  // These two are for each worker.
  static constexpr uint32_t kScalarBytes = kBlockRows * HalfRows::kLongest * 2;
  static constexpr uint32_t kTileBytes =
      (key_tile_vectors(HalfRows::kLongest) + kWordLanes + kBlockRows) * kVectorBytes;

  Ref input;
  uint32_t batch;
  uint32_t heads;
  uint32_t rows;
  HalfRows matrices;
  Ref output;  // It is also read.
  Ref scalars;
  Ref tiles;
};

// An attention's mask, in chunks of 64 positions. A chunk has two vectors of what it adds to the scores, and
// two words with a bit for each position that is attended.
struct FixedMask {
  Ref terms;
  Ref bits;
  uint32_t positions;
};

struct MakeMask {
  Ref halves;
  uint32_t has_halves;  // Without them, the mask is zeros.
  uint32_t rows;
  FixedMask mask;
};

// The queries and the output are [batch][token][head]. A worker takes `block_rows` queries that share their
// keys, and goes once through those, a chunk at a time.
struct HalfAttention {
  static constexpr bool kMayFault = true;
  static constexpr uint32_t kMostBlockRows = 64;

  // These two are for each worker.
  constexpr uint32_t scalar_bytes() const {
    return block_rows * (chunks_for(keys.length) + 1) * kVectorBytes;
  }
  constexpr uint32_t tile_bytes() const {
    const uint32_t slabs = chunks_for(values.length);
    return (2 * key_tile_vectors(keys.length) + kWordLanes + slabs * (kHalfLanes + 6) +
            block_rows * (5 + 2 * slabs)) *
           kVectorBytes;
  }

  Ref queries;
  Ref output;
  uint32_t batch;
  uint32_t tokens;
  uint32_t heads;
  HalfRows keys;
  HalfRows values;
  FixedMask mask;
  MaskRows mask_rows;
  Ref places;  // [batch][position]: its row of the keys and the values.
  uint32_t has_places;
  // The scale of the scores over ln 2 is factor * 2^(exponent - 31).
  int32_t factor;
  int32_t exponent;
  uint32_t block_rows;
  Ref scalars;
  Ref tiles;
};

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_CACHE_COMMANDS(X) \
  X(StoreHalves, store_halves)       \
  X(TakeRows, take_rows)             \
  X(RotatePairs, rotate_pairs)       \
  X(MaskedSoftmax, masked_softmax)   \
  X(HalfProduct, half_product)       \
  X(MakeMask, make_mask)             \
  X(HalfAttention, half_attention)

}  // namespace staffa::dsp
