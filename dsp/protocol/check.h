// The check that the skel makes of every command before it runs any. It builds for the host too.
#pragma once

#include "protocol/commands.h"

namespace staffa::dsp {

struct ResidentRegions {
  const ResidentRegion* items = nullptr;
  uint32_t count = 0;
};

// True when the command touches only memory inside the regions, at the alignment that its kernel needs,
// and writes nothing that it also reads.
bool is_safe(const Command& command, const uint32_t (&region_bytes)[kRegionCount], uint32_t workers,
             ResidentRegions residents = {});

}  // namespace staffa::dsp
