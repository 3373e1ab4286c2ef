// Makes states of a graph's ports.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace staffa {

// An input that names itself is held.
struct StatePair {
  std::string output;
  std::string input;
};

constexpr int64_t kDefaultCapacity = 2048;

// The state that the pair would make. Fails with the reason why it makes none.
State state_for(const Graph& graph, const StatePair& pair);
// Moves its ports behind the caller's. Open sizes become 1, unless they grow or the state is held.
void add_state(Graph& graph, const State& state);

// Whether each step only adds to the state between these two values, and nothing makes it forget.
bool only_adds_up(const Graph& graph, ValueId input, ValueId output);

// Pairs that look like states, by their names and shapes.
std::vector<StatePair> suggest_states(const Graph& graph);

}  // namespace staffa
