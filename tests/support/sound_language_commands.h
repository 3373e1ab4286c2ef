// The part of `sound_commands.h` for a language model's cache, and for its products on the matrix unit.
#pragma once

#include <vector>

#include "protocol/footprint.h"

namespace staffa::testing {

// They read the start of an input region and write the start of the arena.
inline std::vector<dsp::Command> sound_language_commands() {
  const dsp::Ref from{dsp::Region::kInput, 0};
  const dsp::Ref to{dsp::Region::kArena, 0};
  const dsp::Ref fast{dsp::Region::kFast, 0};
  const dsp::Ref constants{dsp::Region::kConstants, 0};
  const dsp::Ref table = constants + 32768;
  const auto halves = [&](uint32_t count, uint32_t length) {
    return dsp::HalfRows{constants, 1, 2, count, length, 0, 2 * length, 4 * length + 2};
  };
  const auto attention = [&](uint32_t length, uint32_t has_places) {
    return dsp::HalfAttention{.queries = from,
                              .output = to,
                              .batch = 2,
                              .tokens = 2,
                              .heads = 4,
                              .keys = halves(70, length),
                              .values = halves(70, 35),
                              .mask = {table, table + 4096, 70},
                              .mask_rows = {1, 1, 2},
                              .places = table + 8192,
                              .has_places = has_places,
                              .factor = 1 << 30,
                              .block_rows = 4,
                              .scalars = to + 4096,
                              .tiles = fast};
  };
  return {dsp::GatedProduct{from, constants, to, 333},
          dsp::RmsNorm{from, to, 18, 64, 1, 1, constants, 1},
          dsp::RmsNorm{from, to, 5, 35, 1, 1, constants, 1},
          dsp::BlockProduct{{from, 5, 40, 0}, constants, to, 70, {5, 1}},
          dsp::BlockProduct{{from, 1, 40, 1}, constants, to, 70, {6, 0}},
          dsp::MakeUnitRows{from, 5, 70, to + 1024, to},
          dsp::UnpackWeights{from, constants, 2, 3, {5, 0}, to + 1024, to},
          dsp::MakeFloats{from, table, constants, 5, 70, to, 300},
          dsp::MakeFloats{from, table, constants, 3, 64, to, 384},
          dsp::StoreHalves{from, 3, 70, table, 1, to + 128, 4, 150, to},
          dsp::StoreHalves{from, 300, 1, table, 0, to + 128, 9, 2, to},
          dsp::TakeRows{from, 4, 35, table, 5, to},
          dsp::RotatePairs{from, constants, to, 2, 2, 3, 70, 2, 33, 1},
          dsp::RotatePairs{from, constants, to, 1, 5, 3, 70, 0, 35, 0},
          dsp::MaskedSoftmax{from, to, 2, 2, 3, 35, 1, constants, 2, {1, 2, 3}, fast},
          dsp::HalfProduct{from, 1, 4, 3, halves(35, 300), to, fast + 4 * dsp::HalfProduct::kTileBytes, fast},
          dsp::MakeMask{from, 1, 3, {to + 128, to, 70}},
          attention(40, 1),
          attention(72, 0)};
}

}  // namespace staffa::testing
