// The part of `footprint.h` for the commands of `attention_commands.h`.
#pragma once

#include "protocol/recurrent_footprint.h"

namespace staffa::dsp {

class AttentionTracer : public RecurrentTracer {
 public:
  using RecurrentTracer::RecurrentTracer;
  using RecurrentTracer::trace;
};

}  // namespace staffa::dsp
