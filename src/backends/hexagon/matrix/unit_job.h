// Drives the matrix unit over one layer, in pieces that fit VTCM.
#pragma once

#include "backends/hexagon/matrix/tile_builder.h"
#include "backends/hexagon/matrix/weight_blocks.h"
#include "ops/fixed_point.h"

namespace staffa::hexagon {

// Where a tap's operand lies, from the output pixel's own place in the input.
struct TapPlace {
  int64_t planes = 0;
  int64_t pixels = 0;
};

// The pixels that the taps read before and after a run of tiles, and whether they start inside tiles.
struct Halo {
  static Halo of(std::span<const TapPlace> taps, int64_t tile_pixels);

  int64_t before = 0;
  int64_t after = 0;
  bool shifts = false;
};

// The weights and tables of some passes, in VTCM.
struct LoadedPasses {
  std::vector<dsp::Ref> weights;  // For each digit.
  std::vector<dsp::Ref> tables;   // For each product.
};

inline int64_t tile_pixels_for(dsp::MatrixStore store) {
  return store == dsp::MatrixStore::kWideCodes ? kTilePixels / 2 : kTilePixels;
}

// What the scale tables of raw sums add at the least.
inline int32_t raw_offset(dsp::MatrixStore store) {
  return store == dsp::MatrixStore::kThreeBytes ? dsp::kThreeByteOffset : 0;
}
// What a number that is added to each of 1, 2 or 4 products adds to the whole sum.
inline int64_t worth_of(int64_t products) { return products == 1 ? 1 : 257 * worth_of(products / 2); }

constexpr const char* kFormIsWrong = "the form of instruction that it needs failed its test";

struct UnitJob {
  int64_t products() const { return std::ssize(operands) * std::ssize(passes[0].steps); }
  // What `load` takes for a pass.
  static int64_t loaded_bytes(const BlockPass& pass, dsp::MatrixStore store);

  void run(TileBuilder& tiles) const;

  dsp::MatrixStore store;
  std::vector<TileTensor> operands;  // For raw sums of wide codes, their low bytes and their high bytes.
  std::vector<TapPlace> taps;
  std::span<const BlockPass> passes;
  std::function<LoadedPasses(std::span<const BlockPass>)> load;
  TileTensor output;  // It is paired if it takes what kWideCodes stores as it is.
  // For raw sums, what finishes the first plane. The job fills in the places and sizes.
  dsp::RescaleSums rescale;
  OutputCodes codes;
};

// An estimate for a job's multiplies and stores, and for finishing what it stores.
double unit_cycles(const PlanContext& context, std::span<const BlockPass> passes, dsp::MatrixStore store,
                   int64_t operands, double pixels);

}  // namespace staffa::hexagon
