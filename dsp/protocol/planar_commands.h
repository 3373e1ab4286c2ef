// The commands for planar tensors, whose vectors hold pixels of one channel. They waste no lanes on a layer
// of few channels, and their weights are scalars.
//
// Each channel is a plane: a whole number of vectors, with the image's rows one after another. A gap between
// two rows serves as padding on both sides. Gaps hold anything, until a command puts a code in their place.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

// The kernels take this many channels at a time.
constexpr uint32_t kChannelsTogether = 4;
constexpr uint32_t groups_for(uint32_t channels) {
  return (channels + kChannelsTogether - 1) / kChannelsTogether;
}

struct PlanarCodes {
  Ref start;
  uint32_t is_wide;
  uint32_t channels;
  uint32_t plane_bytes;
};

// What turns a channel's sums into codes. Wide weights have one for each of their two bytes.
struct PlanarTerms {
  int32_t starts[2];
  int32_t multiplier;
  int16_t shift;
  int16_t zero_point;  // Of signed weights.
};

struct PlanarRescale {
  OutputCodes codes;
  uint32_t drop;
  uint32_t wide_weights;
  uint32_t skips_low_bytes;
  // The short rescale in its common cases, with 8-bit weights. From 8 bits to 8, a shift is up to 15 bits to
  // the right, and both halves of a word have the multiplier. Otherwise shifts are to the left and need no
  // limit, and a wide result's multipliers have a low half of 0.
  uint32_t is_quick;
};

// A convolution of one group. Each vector of the input's planes is a strip. For each strip, it interleaves
// its `sources` in fours, and multiplies those quads by the weights of four outputs at a time, a tile.
// A tile has four PlanarTerms, and then [quad][output][4] signed weights. The terms start the sums of the
// input's low bytes and of its high bytes. With wide weights, a tile has the two bytes of two outputs.
struct PlanarConv {
  constexpr uint32_t quads() const { return groups_for(sources); }
  constexpr uint32_t tiles() const { return groups_for(output.channels * code_bytes(rescale.wide_weights)); }
  constexpr uint32_t tile_bytes() const { return kChannelsTogether * (sizeof(PlanarTerms) + 4 * quads()); }

  PlanarCodes input;
  PlanarCodes output;
  uint32_t strips;
  uint32_t sources;
  // Without `reach` the sources are the input's planes. With it, this has each one's offset, up to that.
  Ref offsets;
  uint32_t reach;
  Ref weights;
  uint32_t has_zero_points;
  PlanarRescale rescale;
  Ref strip_quads;  // Working memory: for each worker, four vectors for each quad.
};

// Windows over planes, made of rows of outputs. Where both planes have the same pitch, a row may be any run
// of pixels. A row is cut into segments, whose windows start in one unaligned vector.
//
// A worker first frames a band of four planes: it copies them, with `fill` wherever `mask` has a zero byte.
// The mask starts `lead_vectors` before the plane. All that lies beyond either is `fill`.
struct PlanarWindows {
  // The vectors that the windows of some rows span, wherever they start.
  constexpr uint32_t band_vectors(uint32_t count) const {
    return ((count - 1) * row_step + (columns - 1) * stride * code_bytes(input.is_wide) + reach) /
               kVectorBytes +
           2;
  }
  // A segment loads this many more.
  static constexpr uint32_t kExtraVectors = 1;

  PlanarCodes input;
  Ref mask;
  uint32_t lead_vectors;
  uint32_t mask_vectors;
  uint32_t fill;
  uint32_t origin;    // The first window's place in the mask.
  uint32_t row_step;  // These two are in bytes.
  uint32_t reach;     // From a window's first byte to its last.
  uint32_t rows;
  uint32_t columns;
  uint32_t stride;  // 1 or 2.
  uint32_t band_rows;
  Ref bands;           // Working memory: a band of each worker's, with the planes' vectors in turn.
  PlanarCodes output;  // It may start at any code of its first plane.
  uint32_t output_row_step;
  uint32_t output_bytes;  // Of each plane. The last row ends there.
};

// A step is three taps side by side. For each four channels, and each byte of wide weights, there are four
// PlanarTerms and then [step][channel] words of signed weights (a, b, c). For an 8-bit input the words are
// abc0 and 0abc. For a wide one, which loses 2^15 first, they are abab, 0a0a, c0c0 and bcbc.
// The terms have the start of the sum, and what is added once it has lost its bits, unless it is quick.
struct PlanarDepthwise {
  static constexpr uint32_t kStepTaps = 3;

  constexpr uint32_t step_words() const { return 2 * code_bytes(windows.input.is_wide); }
  constexpr uint32_t part_bytes() const {
    return kChannelsTogether * (sizeof(PlanarTerms) + 4 * step_words() * steps);
  }
  constexpr uint32_t group_bytes() const { return part_bytes() * code_bytes(rescale.wide_weights); }

  PlanarWindows windows;
  uint32_t steps;
  Ref offsets;  // Of each step in its window.
  Ref weights;
  PlanarRescale rescale;
};

// The largest code of each window. With one tap it copies, to another pitch or with padding.
struct PlanarPool {
  static constexpr uint32_t kWidest = 16;

  PlanarWindows windows;
  uint32_t kernel_rows;
  uint32_t kernel_row_step;
  uint32_t kernel_columns;
  uint32_t doubles_columns;  // Each is written twice. The stride is then 1.
};

// The average of each plane, as a dense tensor.
struct PlanarMean {
  PlanarCodes input;
  Ref mask;  // Of a plane, as in PlanarWindows but with no lead.
  uint32_t mask_vectors;
  int32_t zero_sum;  // That of an image of zero points.
  Rescale rescale;
  OutputCodes codes;
  Ref output;
  Ref sums;  // Working memory: two vectors for each of 32 channels, for each worker.
};

// Fills each plane with its channel's code, from a dense tensor.
struct PlanarSpread {
  Ref input;
  PlanarCodes output;
};

// A table of 256 codes for each channel.
struct PlanarLookup {
  PlanarCodes input;
  Ref tables;
  Ref output;
};

// From wide codes to 8-bit ones, by a factor for each channel.
struct PlanarScale {
  struct Factor {
    int32_t multiplier;
    int32_t offset;
    int32_t shift;
  };

  PlanarCodes input;
  Ref factors;
  Ref output;
  OutputCodes codes;
};

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_PLANAR_COMMANDS(X)  \
  X(PlanarConv, planar_conv)           \
  X(PlanarDepthwise, planar_depthwise) \
  X(PlanarPool, planar_pool)           \
  X(PlanarMean, planar_mean)           \
  X(PlanarSpread, planar_spread)       \
  X(PlanarLookup, planar_lookup)       \
  X(PlanarScale, planar_scale)

}  // namespace staffa::dsp
