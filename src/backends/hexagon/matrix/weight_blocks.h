// Cuts a layer's weights into the blocks of 32 by 32 that the matrix unit multiplies by.
//
// The unit's weights are signed bytes with no zero point. A weight's steps from its zero point are therefore
// written as one signed digit, or as two if it has 16 bits, and a digit that passes a byte as a sum of parts.
// Only blocks that hold something are kept. So the few outliers of a layer with a zero point cost little, and
// groups are just blocks that are missing.
#pragma once

#include "backends/hexagon/matrix/layer_weights.h"

namespace staffa::hexagon {

// One multiplication of a tile.
struct BlockStep {
  int32_t input_plane;
  int32_t tap;
  int32_t part;
};

// What gives one plane of outputs, or two.
struct BlockPass {
  int64_t blocks(size_t digit) const { return planes * std::ssize(steps[digit]); }

  int64_t first_plane;
  int64_t planes;
  std::vector<std::vector<BlockStep>> steps;  // For each digit. None is empty.
};

struct WeightBlocks {
  // Passes have two planes where that saves packets, as long as such a pass has at most `most_deep_blocks`.
  static WeightBlocks of(const LayerWeights& weights, int64_t most_deep_blocks);

  int64_t block_bytes() const { return is_diagonal ? dsp::kVectorBytes : dsp::kWeightBlockBytes; }
  int64_t blocks() const;
  // [digit][pass][step][plane]
  void pack(const LayerWeights& weights, std::span<std::byte> packed) const;

  std::vector<BlockPass> passes;
  bool is_diagonal = false;
  Ints sums;  // These two are for each output: of its steps, and of their sizes.
  Ints masses;
  int64_t largest_product = 0;  // The largest size that a sum of bytes times one digit can have.
};

}  // namespace staffa::hexagon
