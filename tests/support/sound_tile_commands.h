// The part of `sound_commands.h` for the commands of `protocol/tile_commands.h`.
#pragma once

#include <vector>

#include "protocol/footprint.h"

namespace staffa::testing {

// Those that HVX runs, with one for each of their kernels. They read the start of an input region and write
// the start of the arena.
inline std::vector<dsp::Command> sound_tile_commands() {
  using enum dsp::MatrixStore;
  using enum dsp::Recode::Change;
  using enum dsp::Recode::Order;
  using Shifts = dsp::RescaleSums::Shifts;
  const dsp::Ref from{dsp::Region::kInput, 0};
  const dsp::Ref terms{dsp::Region::kConstants, 0};
  const dsp::Ref to{dsp::Region::kArena, 0};
  const dsp::Ref also_to = to + 32768;
  const dsp::Ref lines{dsp::Region::kFast, 0};
  const dsp::OutputCodes codes{0, 0, 255};
  const dsp::OutputCodes wide_codes{0, 0, 65535, 1};
  // Two images of 3 by 7, or one row of 21.
  const auto image = [](dsp::Ref start, uint32_t is_wide, uint32_t planes = 2) {
    return dsp::TileImage{start, is_wide, planes, 2, 4, 68, 32, 8, 3, 7};
  };
  const auto row = [](dsp::Ref start, uint32_t is_wide) {
    return dsp::TileImage{start, is_wide, 1, 1, 0, 60, 52, 24, 1, 21};
  };
  return {
      dsp::LoadWeights{from, to, 11, 0, terms, also_to, 3, kCodes},
      dsp::LoadWeights{from, to, 5, 1, terms, also_to, 3, kThreeBytes},
      dsp::LoadWeights{from, to, 2, 0, terms, also_to, 0, kFourBytes},
      dsp::MakeWeights{from, 0, 3, 2, 35, 20, {2, 0}, 0, 5, kThreeBytes, to, also_to},
      dsp::MakeWeights{from, 1, 300, 1, 9, 70, {1, 3}, 1, 500, kFourBytes, to, also_to},
      dsp::RescaleSums{from, kThreeBytes, 1, 2, 512, 1024, 3, 0, terms, 0, Shifts::kNone, codes, to, 512},
      dsp::RescaleSums{from, kFourBytes, 2, 2, 512, 1024, 3, 4, terms, 1, Shifts::kPlain, wide_codes, to,
                       1024},
      dsp::RescaleSums{from, kThreeBytes, 4, 1, 0, 768, 5, 9, terms, 0, Shifts::kLimited, codes, to, 0},
      dsp::FillBorder{image(to, 0), 0, 7},
      dsp::FillBorder{image(to, 1), 1, 700},
      // Pixels that follow each other, are doubled, alternate, alternate in aligned rows, lie close, and lie
      // apart.
      dsp::MakeTiles{from, 2048, 672, 224, 32, 32, 0, 0, image(to, 0), 1, 7},
      dsp::MakeTiles{from, 2048, 512, 256, 64, 64, 1, 1, image(to, 1), 0, 0},
      dsp::MakeTiles{from, 32, 1344, 448, 64, 30, 0, 0, image(to, 0), 1, 7},
      dsp::MakeTiles{from + 32, 4096, 1536, 512, 64, 32, 0, 0, image(to, 0), 0, 0},
      dsp::MakeTiles{from, 0, 81, 27, 3, 9, 0, 0, image(to, 0, 1), 1, 7},
      dsp::MakeTiles{from, 0, 0, 0, 50, 50, 0, 0, row(to, 1), 1, 700},
      dsp::MakeTiles{from, 32, 2940, 980, 140, 12, 0, 0, image(to, 0, 5), 1, 7},
      dsp::MakeTiles{from, 64, 5376, 1792, 256, 64, 0, 0, image(to, 1, 3), 0, 0},
      dsp::MakeTiles{from, 4096, 2016, 672, 96, 32, 0, 0, image(to, 0), 0, 0},
      dsp::MakeDense{image(from, 0, 1), to, 32, 32},
      dsp::MakeDense{image(from, 0, 5), to, 140, 140},
      dsp::MakeDense{image(from, 1), to, 70, 128},
      dsp::MakeDense{row(from, 0), to, 3, 3},
      dsp::Recode{from, 0, 2, 3, 512, 512, to, {}, kNone, kKept, 9, 200},
      dsp::Recode{from, 1, 2, 3, 1024, 1024, to, {}, kNone, kUnpairs, 9, 60000},
      dsp::Recode{from, 0, 2, 3, 512, 1024, to, {}, kToHighBytes, kPairs},
      dsp::Recode{from, 1, 1, 5, 0, 0, to, {}, kFromHighBytes, kUnpairs, 0, 255},
      dsp::Recode{from, 1, 2, 3, 1024, 512, to, also_to, kSplit, kKept},
      dsp::TileMaxPool{image(from, 0), image(to, 0), {3, 3, 5, 1, 1}, {7, 7, 5, 1, 1}, 2, 2, lines, 12},
      dsp::TileMaxPool{image(from, 1), image(to, 1), {3, 3, 2, 2, 2}, {7, 7, 3, 2, 1}, 1, 1, lines, 24},
      dsp::TileMean{image(from, 0), 3, 0, {1 << 26, 0}, codes, to, 50},
      dsp::TileMean{image(from, 1), 300, 2, {1 << 26, 0}, wide_codes, to, 33},
  };
}

constexpr dsp::Ref kTiles{dsp::Region::kTiles, 0};

// One of each form, with every operand in the first 64 KiB of VTCM. The skel accepts them as they are, but
// they can only run once their scale tables have been written.
inline std::vector<dsp::Command> sound_products() {
  using enum dsp::MatrixStore;
  std::vector<dsp::Command> products;
  for (const dsp::MatrixStore store : {kCodes, kWideCodes, kThreeBytes, kFourBytes}) {
    for (const uint32_t variant : {0, 1, 2, 3}) {
      products.emplace_back(dsp::MatrixProduct{.input = kTiles + 2048,
                                               .reach = dsp::kTileBytes,
                                               .tiles = dsp::is_raw(store) ? 1U : 2U,
                                               .passes = kTiles,
                                               .pass_count = 2 - variant % 2,
                                               .steps = kTiles + 1024,
                                               .step_count = 12,
                                               .weights = kTiles + 14336,
                                               .weight_blocks = 12,
                                               .tables = kTiles + 30720,
                                               .output = kTiles + 36864,
                                               .plane_pitch = (dsp::is_raw(store) ? 1 : 2) * dsp::kTileBytes,
                                               .byte_pitch = 2 * dsp::kTileBytes,
                                               .store = store,
                                               .is_deep = variant % 2,
                                               .shifts = variant / 2});
    }
  }
  return products;
}

}  // namespace staffa::testing
