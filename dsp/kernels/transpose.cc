// Transposes bytes in tiles. Interleaving the two halves of a tile rotates the bits of every byte's place by
// one, so k such passes turn 2^k rows of 128 into 128 rows of 2^k. Dealing does the reverse.
#include "kernels/run_copier.h"

namespace staffa::dsp {
namespace {

uint32_t power_of_two_for(uint32_t count) {
  uint32_t power = 2;
  while (power < least(count, kVectorBytes)) power *= 2;
  return power;
}

template <bool kDeals>
void shuffle(const Vector* __restrict from, Vector* __restrict to, uint32_t half) {
  for (uint32_t i = 0; i < half; ++i) {
    const VectorPair pair = kDeals ? Q6_W_vdeal_VVR(from[2 * i + 1], from[2 * i], -1)
                                   : Q6_W_vshuff_VVR(from[half + i], from[i], -1);
    to[kDeals ? i : 2 * i] = Q6_V_lo_W(pair);
    to[kDeals ? half + i : 2 * i + 1] = Q6_V_hi_W(pair);
  }
}

// Returns the buffer that holds the result.
const uint8_t* turn(Vector* tile, Vector* spare, uint32_t vectors, bool deals) {
  for (uint32_t done = 1; done < vectors; done *= 2) {
    (deals ? shuffle<true> : shuffle<false>)(tile, spare, vectors / 2);
    Vector* result = spare;
    spare = tile;
    tile = result;
  }
  return reinterpret_cast<const uint8_t*>(tile);
}

}  // namespace

void transpose(const Copy& copy, const Worker& worker) {
  constexpr uint32_t kOuterAxes = Copy::kAxes - 2;
  const Copy::Axis columns = copy.axes[kOuterAxes];
  const Copy::Axis rows = copy.axes[kOuterAxes + 1];
  // The tile is 128 along the longer side.
  const bool deals = columns.size < rows.size;
  const uint32_t vectors = power_of_two_for(deals ? columns.size : rows.size);
  const uint32_t tile_rows = deals ? kVectorBytes : vectors;
  const uint32_t tile_columns = deals ? vectors : kVectorBytes;
  const uint32_t down = (rows.size + tile_rows - 1) / tile_rows;
  const uint32_t across = (columns.size + tile_columns - 1) / tile_columns;
  uint32_t tiles = down * across;
  for (uint32_t a = 0; a < kOuterAxes; ++a) tiles *= copy.axes[a].size;

  Vector* tile = worker.at<Vector>(copy.tiles + worker.index * Copy::kTileMemory);
  const RunCopier fill_whole(least(tile_columns, columns.size), rows.input_stride, tile_columns);
  const RunCopier drain_whole(least(tile_rows, rows.size), tile_rows, columns.output_stride);
  const Share share = worker.share(tiles);
  for (uint32_t index = share.begin; index < share.end; ++index) {
    const uint32_t column = index % across * tile_columns;
    const uint32_t row = index / across % down * tile_rows;
    const uint8_t* input = worker.at(copy.input) + row * rows.input_stride + column;
    uint8_t* output = worker.at(copy.output) + column * columns.output_stride + row;
    for (uint32_t a = kOuterAxes, rest = index / across / down; a-- > 0 && rest > 0;
         rest /= copy.axes[a].size) {
      input += rest % copy.axes[a].size * copy.axes[a].input_stride;
      output += rest % copy.axes[a].size * copy.axes[a].output_stride;
    }
    // A tile at the right edge reads a little past its rows, which does no harm.
    const uint32_t height = least(tile_rows, rows.size - row);
    const uint32_t width = least(tile_columns, columns.size - column);
    fill_whole(reinterpret_cast<uint8_t*>(tile), input, height);
    const uint8_t* turned = turn(tile, tile + kVectorBytes + 1, vectors, deals);
    if (height == least(tile_rows, rows.size)) {
      drain_whole(output, turned, width);
    } else {
      RunCopier(height, tile_rows, columns.output_stride)(output, turned, width);
    }
  }
}

}  // namespace staffa::dsp
