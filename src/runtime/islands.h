// A few nodes on the DSP or GPU, between nodes that run elsewhere, may cost more to reach than they save.
#pragma once

#include "runtime/placement.h"

namespace staffa {

// Moves each such island to the first listed runtime that works in the host's memory, if there is one.
void move_islands_to_host(PlacedGraph& placed, std::span<const Runtime> runtimes);

}  // namespace staffa
