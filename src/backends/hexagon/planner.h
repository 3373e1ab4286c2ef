// Turns a subgraph into a program, with each node's rule.
#pragma once

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

struct NodeChoice {
  std::string_view method;
  std::string reason;
};

struct PlannedProgram {
  Program program;
  std::vector<NodeChoice> choices;  // For each node.
};

// `library_for` opens the library of a user's operator, and gives its number.
PlannedProgram plan_program(const Subgraph& subgraph, const Target& target, WeightStore& store,
                            const std::function<uint32_t(const Node&)>& library_for);

}  // namespace staffa::hexagon
