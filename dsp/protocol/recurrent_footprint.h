// The part of `footprint.h` for the commands of `recurrent_commands.h`.
#pragma once

#include "protocol/planar_footprint.h"

namespace staffa::dsp {

class RecurrentTracer : public PlanarTracer {
 public:
  using PlanarTracer::PlanarTracer;
  using PlanarTracer::trace;
};

}  // namespace staffa::dsp
