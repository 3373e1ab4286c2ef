// How a model's states join the end of one step to the start of the next.
#pragma once

#include "quantize/uses.h"

namespace staffa {

// A state that a run writes.
struct StateLink {
  ValueId input;
  ValueId output;
  std::string name;
};
std::vector<StateLink> find_state_links(const Graph& graph);

// Whether a state's later values are computed from its earlier ones, so that its rounding errors add up. A
// cache only moves its values, and rounds each once.
bool is_recurrent(const Graph& graph, const StateLink& link);

}  // namespace staffa
