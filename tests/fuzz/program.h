// The input of the fuzzer for the skel's check.
#pragma once

#include "protocol/commands.h"

namespace staffa::fuzzing {

struct CheckRequest {
  dsp::Command command;
  uint32_t region_bytes[dsp::kRegionCount];
  uint32_t workers;
};

}  // namespace staffa::fuzzing
