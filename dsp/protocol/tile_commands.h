// The commands of the matrix unit, and those that feed it. docs/matrix-unit.md draws the layout.
//
// A tiled tensor is cut into planes of 32 channels. A plane is one run of pixels: the image's rows, with a
// border between them that serves as padding. Any 64 pixels of 8-bit codes in a row are one operand of the
// unit, and those that start at a multiple of 64 are a tile. In the paired order, which the unit wants for
// wide codes, each two pixels are interleaved code by code, and a tile has 32 pixels.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

constexpr uint32_t kPlaneChannels = 32;
constexpr uint32_t kTilePixels = 64;
constexpr uint32_t kTileBytes = kTilePixels * kPlaneChannels;
// Signed weights for 32 inputs and 32 outputs: [input / 4][output][input % 4].
constexpr uint32_t kWeightBlockBytes = kPlaneChannels * kPlaneChannels;
// How the unit converts 32 channels' sums: a vector of factors, and one of offsets.
constexpr uint32_t kScaleTableBytes = 2 * kVectorBytes;
// A sum that is stored in three bytes has this added, so that it is not negative.
constexpr int32_t kThreeByteOffset = 1 << 23;

// The low word of a scale table's entry.
constexpr uint32_t table_factor(uint32_t mantissa, uint32_t exponent, bool rounds) {
  return exponent << 10 | (mantissa & 0x3FF) | uint32_t{rounds} << 22;
}
// The one that picks a byte of the sum itself.
constexpr uint32_t raw_factor(uint32_t byte) { return table_factor(0, 24 - 8 * byte, false); }

enum class MatrixStore : uint32_t {
  kUnset = 0,
  kCodes = 1,
  kWideCodes = 2,   // The input is wide too, and both are paired.
  kThreeBytes = 3,  // These two give the sums themselves, as a tile for each byte.
  kFourBytes = 4,
};

constexpr bool is_raw(MatrixStore store) { return store >= MatrixStore::kThreeBytes; }
// Each has a scale table of its own.
constexpr uint32_t stores_per_tile(MatrixStore store) {
  return is_raw(store) ? static_cast<uint32_t>(store) : 1;
}

// The one command that the matrix unit runs. A pass gives one plane of the output, or two if it `is_deep`.
// For each tile it adds up its steps. A step multiplies the operand that starts some bytes after the tile's
// place in the input by the pass's next block of weights, or its next two.
struct MatrixProduct {
  struct Pass {
    uint32_t first_step;
    uint32_t steps;
    uint32_t start;  // Added to each of its steps.
  };

  constexpr uint32_t planes_per_pass() const { return is_deep != 0 ? 2 : 1; }

  Ref input;
  uint32_t reach;  // The most that a step and its pass's start add up to.
  uint32_t tiles;
  Ref passes;
  uint32_t pass_count;
  Ref steps;
  uint32_t step_count;
  Ref weights;
  uint32_t weight_blocks;
  Ref tables;  // [plane][store]
  Ref output;
  uint32_t plane_pitch;  // These two are the output's.
  uint32_t byte_pitch;
  MatrixStore store;
  uint32_t is_deep;
  uint32_t shifts;  // Without it, every step is a whole number of tiles.
};

// Brings weights and scale tables into VTCM. A diagonal block comes as one vector, with each output's weight
// in the byte that it has in the block. For raw sums, each set of tables comes as its vector of offsets.
struct LoadWeights {
  Ref weights;
  Ref output;
  uint32_t blocks;
  uint32_t is_diagonal;
  Ref terms;
  Ref tables;
  uint32_t table_sets;
  MatrixStore store;
};

// Makes a product's second activation, [batch][depth][columns], into weights for deep passes. A wide code's
// steps are two signed digits. A digit is a sum of `parts`, each of which fits a byte. For each matrix, the
// weights are [digit][pass][part][32 rows][2], and the tables [plane of the first activation][digit][32
// columns][store]. The tables' offsets take out the first activation's zero point.
struct MakeWeights {
  constexpr uint32_t depth_blocks() const { return (depth + kPlaneChannels - 1) / kPlaneChannels; }
  constexpr uint32_t digit_blocks(uint32_t digit) const {
    return 2 * chunks_for(columns) * depth_blocks() * parts[digit];
  }
  constexpr uint32_t matrix_blocks() const { return digit_blocks(0) + (is_wide != 0 ? digit_blocks(1) : 0); }
  constexpr uint32_t product_tables() const { return 2 * chunks_for(columns) * stores_per_tile(store); }
  constexpr uint32_t matrix_tables() const {
    return product_tables() * code_bytes(is_wide) * code_bytes(first_is_wide);
  }

  static constexpr uint32_t kMostParts = 3;

  Ref input;
  uint32_t is_wide;
  int32_t zero_point;
  uint32_t batch;
  uint32_t depth;
  uint32_t columns;
  uint32_t parts[2];
  uint32_t first_is_wide;
  int32_t first_zero_point;
  MatrixStore store;
  Ref output;
  Ref tables;
};

// Turns raw sums, [product][byte][plane][tile], into codes. There is a product for each byte of the input's
// codes and each digit of the weights, with the digit changing faster.
struct RescaleSums {
  enum class Shifts : uint32_t { kNone, kPlain, kLimited };

  Ref sums;
  MatrixStore store;
  uint32_t products;  // 1, 2 or 4.
  uint32_t planes;
  uint32_t plane_pitch;
  uint32_t byte_pitch;
  uint32_t vectors;  // Of 128 codes, in each plane.
  uint32_t drop;
  Ref channel_vectors;
  uint32_t is_uniform;  // One ChannelVectors serves all planes.
  Shifts shifts;
  OutputCodes codes;
  Ref output;
  uint32_t output_pitch;
};

// Where the pixels of a tiled tensor lie. Sizes count pixels, and all but the last two are multiples of 4.
struct TileImage {
  constexpr uint32_t pixel_bytes() const { return kPlaneChannels * code_bytes(is_wide); }

  Ref start;
  uint32_t is_wide;
  uint32_t planes;
  uint32_t images;
  uint32_t lead;  // The border before the first plane.
  uint32_t plane_pitch;
  uint32_t image_pitch;
  uint32_t row_pitch;
  uint32_t height;
  uint32_t width;
};

// Sets all but the images' own pixels to a code.
struct FillBorder {
  TileImage image;
  uint32_t is_paired;
  uint32_t fill;
};

// Copies evenly spaced pixels, of a dense tensor or a tiled one. The strides are in bytes. Of the last plane,
// only `last_bytes` of a pixel are wanted, and the rest get anything.
struct MakeTiles {
  Ref input;
  uint32_t plane_stride;
  uint32_t image_stride;
  uint32_t row_stride;
  uint32_t pixel_stride;
  uint32_t last_bytes;
  uint32_t row_doublings;    // Each row is written 2^n times.
  uint32_t doubles_columns;  // Only where the pixels follow each other.
  TileImage output;
  uint32_t fills;  // As FillBorder does.
  uint32_t fill;
};

struct MakeDense {
  TileImage input;
  Ref output;
  uint32_t pixel_bytes;
  uint32_t output_pitch;
};

// Copies runs of codes into another order or width, within limits.
struct Recode {
  enum class Change : uint32_t {
    kNone,
    kToHighBytes,    // 8-bit codes become the high bytes of wide ones.
    kFromHighBytes,  // Wide codes are rounded to their high bytes.
    kSplit,          // The low bytes go to `output`, and the high ones to `high_output`.
    kLower,          // Wide codes are shifted down by 8 bits, in their order.
  };
  enum class Order : uint32_t { kKept, kPairs, kUnpairs };

  constexpr bool writes_wide() const {
    return change == Change::kToHighBytes || change == Change::kLower ||
           (change == Change::kNone && is_wide != 0);
  }

  Ref input;
  uint32_t is_wide;
  uint32_t runs;
  uint32_t vectors;  // Of 128 codes, in each run.
  uint32_t input_pitch;
  uint32_t output_pitch;
  Ref output;
  Ref high_output;
  Change change;
  Order order;
  uint32_t low;  // Only kNone and kFromHighBytes apply these.
  uint32_t high;
};

// It does its own padding. The columns' stride is 1 or 2.
struct TileMaxPool {
  // The padding on the left, in whole vectors, and then all that the windows reach.
  constexpr uint32_t left_vectors() const { return vectors_for(left * input.pixel_bytes()); }

  TileImage input;
  TileImage output;
  WindowAxis rows;  // Only the kernels, strides and dilations count.
  WindowAxis columns;
  uint32_t top;
  uint32_t left;
  Ref lines;  // Working memory: `line_vectors` for each worker.
  uint32_t line_vectors;
};

// The average of each image, as a dense tensor. The border holds the zero point.
struct TileMean {
  TileImage input;
  int32_t zero_point;
  uint32_t drop;
  Rescale rescale;
  OutputCodes codes;
  Ref output;
  uint32_t channels;
};

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_TILE_COMMANDS(X) \
  X(MatrixProduct, matrix_product)  \
  X(LoadWeights, load_weights)      \
  X(MakeWeights, make_weights)      \
  X(RescaleSums, rescale_sums)      \
  X(FillBorder, fill_border)        \
  X(MakeTiles, make_tiles)          \
  X(MakeDense, make_dense)          \
  X(Recode, recode)                 \
  X(TileMaxPool, tile_max_pool)     \
  X(TileMean, tile_mean)

}  // namespace staffa::dsp
