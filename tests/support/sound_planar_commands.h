// The part of `sound_commands.h` for the commands of `protocol/planar_commands.h`.
#pragma once

#include <vector>

#include "protocol/footprint.h"

namespace staffa::testing {

// They read the start of an input region and write the start of the arena.
inline std::vector<dsp::Command> sound_planar_commands() {
  const dsp::Ref from{dsp::Region::kInput, 0};
  const dsp::Ref terms{dsp::Region::kConstants, 0};
  const dsp::Ref mask = terms + 8192;
  const dsp::Ref offsets = terms + 16384;
  const dsp::Ref to{dsp::Region::kArena, 0};
  const dsp::Ref working{dsp::Region::kFast, 0};
  const dsp::OutputCodes codes{0, 0, 255};
  const dsp::OutputCodes wide_codes{0, 0, 65535, 1};
  const auto input = [&](uint32_t is_wide) { return dsp::PlanarCodes{from, is_wide, 5, 512}; };
  const auto output = [&](uint32_t is_wide, uint32_t channels = 5) {
    return dsp::PlanarCodes{to, is_wide, channels, 768};
  };
  // Three rows, of which the last is cut short.
  const auto windows = [&](uint32_t reads_wide, uint32_t writes_wide, uint32_t columns, uint32_t stride) {
    return dsp::PlanarWindows{
        input(reads_wide),   mask, 1,  5, 9, 70, 150, 83, 3, columns, stride, 2, working,
        output(writes_wide), 290,  600};
  };
  return {
      dsp::PlanarConv{input(0), output(0, 7), 3, 5, offsets, 0, terms, 0, {codes, 0, 0, 0, 1}, working},
      dsp::PlanarConv{input(0), output(1, 6), 3, 11, offsets, 2100, terms, 1, {wide_codes}, working},
      dsp::PlanarConv{input(1), output(0, 3), 3, 5, offsets, 0, terms, 1, {codes, 16, 1, 1}, working},
      dsp::PlanarDepthwise{windows(0, 0, 140, 1), 3, offsets, terms, {codes, 0, 0, 0, 1}},
      dsp::PlanarDepthwise{windows(0, 1, 140, 1), 4, offsets, terms, {wide_codes, 8, 1}},
      dsp::PlanarDepthwise{windows(1, 0, 40, 2), 2, offsets, terms, {codes, 8}},
      dsp::PlanarPool{windows(0, 0, 70, 2), 3, 40, 3, 0},
      dsp::PlanarPool{windows(1, 1, 40, 1), 1, 40, 1, 1},
      dsp::PlanarMean{{from, 1, 37, 256}, mask, 2, 5, {1 << 20, 0}, wide_codes, to, working},
      dsp::PlanarSpread{from, output(1)},
      dsp::PlanarLookup{{from, 0, 5, 384}, terms, to},
      dsp::PlanarScale{input(1), terms, to, codes},
  };
}

}  // namespace staffa::testing
