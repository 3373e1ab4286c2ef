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

// The connection and the deadline, which each run reads, outlive the result.
std::unique_ptr<Executable> load_program(Connection& connection, const Subgraph& subgraph, Program program,
                                         RunSettings settings, const Deadline& deadline);

}  // namespace staffa::hexagon
