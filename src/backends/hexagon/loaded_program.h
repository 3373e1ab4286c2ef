// A program on the DSP, and the memory that each run passes to it.
#pragma once

#include "backends/hexagon/connection.h"
#include "backends/hexagon/program.h"

namespace staffa::hexagon {

struct RunSettings {
  dsp::ClockVote vote;
  Priority priority;
};

// Thrown by a run that could not get the matrix unit. It has then changed nothing.
struct MatrixUnitRefused : std::exception {};

// The connection outlives the result. So does the backend, whose deadline and state each run reads.
std::unique_ptr<Executable> load_program(Connection& connection, const Subgraph& subgraph, Program program,
                                         RunSettings settings, const Backend& backend);

}  // namespace staffa::hexagon
