// The part of `sound_commands.h` for the commands of `protocol/recurrent_commands.h`.
#pragma once

#include <vector>

#include "protocol/footprint.h"

namespace staffa::testing {

// They read the start of an input region and write the start of the arena.
inline std::vector<dsp::Command> sound_recurrent_commands() {
  const dsp::Ref from{dsp::Region::kInput, 0};
  const dsp::Ref to{dsp::Region::kArena, 0};
  const dsp::Ref constants{dsp::Region::kConstants, 0};
  // Random lengths would end the run, so a command that is altered to read any is refused.
  const dsp::Ref unreadable{dsp::Region::kOutput, 0};
  const auto layer = [&](uint32_t steps, uint32_t size, uint32_t gates, uint32_t planes, uint32_t is_wide) {
    return dsp::Recurrent{.inputs = {{from, is_wide}, {from, 1}, {from, is_wide}},
                          .outputs = {{to, is_wide}, {to + 1024, 1}, {to + 1536, is_wide}},
                          .lengths = unreadable,
                          .steps = steps,
                          .batch = 2,
                          .size = size,
                          .gates = gates,
                          .planes = planes,
                          .has_peepholes = gates == 4,
                          .weights = constants + 8192,
                          .terms = constants + 2048,
                          .constants = constants,
                          .work = to + 2048};
  };
  return {layer(1, 37, 4, 1, 1), layer(3, 9, 3, 2, 1), layer(2, 70, 1, 1, 0),
          dsp::Hypot{{{from, 1}, {from, 0}}, {to, 1}, 171, {{1 << 25, 0}, {1 << 25, 0}}, 300}};
}

}  // namespace staffa::testing
