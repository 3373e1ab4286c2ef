// The commands for fused attention.
#pragma once

#include "protocol/wide_commands.h"

namespace staffa::dsp {

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_ATTENTION_COMMANDS(X)

}  // namespace staffa::dsp
