// Lets the matrix unit and the workers run at the same time.
#pragma once

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

// Marks the commands that can run with the one before them, and moves each load of weights ahead to where
// the unit is busy with earlier work. It goes by footprints alone. It does so within each node, for a
// profile, and then adds the commands again, overlapped as a whole.
void overlap_commands(Program& program, uint32_t workers);

}  // namespace staffa::hexagon
