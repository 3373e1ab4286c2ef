// The part of `sound_commands.h` for the commands of `protocol/attention_commands.h`.
#pragma once

#include <vector>

#include "protocol/footprint.h"

namespace staffa::testing {

// They read the start of an input region and write the start of the arena.
inline std::vector<dsp::Command> sound_attention_commands() {
  const dsp::Ref from{dsp::Region::kInput, 0};
  const dsp::Ref terms{dsp::Region::kConstants, 0};
  const dsp::Ref to{dsp::Region::kArena, 0};
  std::vector<dsp::Command> commands = {dsp::AppendRows{from, to, terms, 3, 67, 3}};
  for (const uint32_t is_wide : {0, 1}) {
    commands.emplace_back(dsp::Attention{.queries = {from, is_wide, 3},
                                         .keys = {{terms, is_wide, 5}, 70, 70, 140},
                                         .values = {{terms + 1024, 1 - is_wide, 7}, 67, 67 * 37, 67},
                                         .heads = 2,
                                         .rows = 3,
                                         .most_keys = 37,
                                         .fresh = 3 * is_wide,
                                         .length = terms,
                                         .causal_queries = 3 * is_wide,
                                         .bias_count = 74,
                                         .bias = terms,
                                         .bias_offsets = terms,
                                         .output = to,
                                         .codes = {0, 0, 255, is_wide},
                                         .lines = to + 4096});
  }
  return commands;
}

}  // namespace staffa::testing
