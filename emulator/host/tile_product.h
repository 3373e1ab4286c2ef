// The inner product of the matrix unit's model: 64 positions by 32 outputs, over up to 32 channels.
#pragma once

#include <array>
#include <cstdint>

namespace fastrpc_emulator {

constexpr uint32_t kTileBytes = 2048;
constexpr uint32_t kPositions = 64;
constexpr uint32_t kChannels = 32;
constexpr uint32_t kWeightGroupBytes = 128;  // Four input channels of every output.

// A tile as floats, which hold a sum of 32 products exactly, and which every host multiplies quickly.
class UnpackedTile {
 public:
  void unpack(const uint8_t* tile);
  // The four bytes of a word lie in four planes.
  static constexpr uint32_t index_of(uint32_t offset) { return offset % 4 * (kTileBytes / 4) + offset / 4; }
  const float* at(uint32_t offset) const { return &values_[index_of(offset)]; }

 private:
  std::array<float, kTileBytes> values_;
};

struct TileProduct {
  std::array<const float*, kPositions> activations;  // Each position's first channel, in an UnpackedTile.
  std::array<uint32_t*, kPositions> sums;            // Where each position adds its 32, which wrap.
  uint32_t channel_step;                             // In floats, within a group of four channels.
  uint32_t group_step;
  uint32_t groups;
  const uint8_t* weights;
};

void accumulate(const TileProduct& product);

}  // namespace fastrpc_emulator
