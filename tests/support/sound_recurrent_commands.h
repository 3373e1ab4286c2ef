// The part of `sound_commands.h` for the commands of `protocol/recurrent_commands.h`.
#pragma once

#include <vector>

#include "protocol/footprint.h"

namespace staffa::testing {

// They read the start of an input region and write the start of the arena.
inline std::vector<dsp::Command> sound_recurrent_commands() { return {}; }

}  // namespace staffa::testing
