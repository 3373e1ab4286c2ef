// The commands for recurrent layers.
#pragma once

#include "protocol/wide_commands.h"

namespace staffa::dsp {

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_RECURRENT_COMMANDS(X)

}  // namespace staffa::dsp
