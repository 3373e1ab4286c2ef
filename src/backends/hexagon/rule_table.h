// Which rule writes a node's commands on a given DSP, or why none does.
#pragma once

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

using Compile = void (*)(ProgramBuilder& builder, const Node& node);
using Refusal = std::optional<std::string>;

struct RuleChoice {
  // Null when the operator has no rule. It may be set beside a refusal: a Dequantize is never worth a place
  // of its own on the DSP, but a user-defined operator brings it there.
  Compile compile;
  Refusal refusal;
};

RuleChoice choose_rule(const Target& target, const Graph& graph, const Node& node);

}  // namespace staffa::hexagon
