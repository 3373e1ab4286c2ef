// Splits a step of a model with caches in two, so that one plan serves every length.
//
// The *prelude* has all that depends on the length: positions and masks. It is small, and the host evaluates
// it before each run. The main graph has fixed shapes, and a FusedAttention wherever a cache is read.
#pragma once

#include "passes/length_trials.h"

namespace staffa {

// What a model requires of its inputs, where Staffa goes by the caches' length in their place.
struct InputCondition {
  ValueId holds;  // A tensor of bool.
  std::string complaint;
};

// Writes each GroupAttention that extends a growing state as the operators that it is made of.
std::vector<InputCondition> unpack_group_attention(Graph& graph);

struct SplitStep {
  // An input of the prelude.
  struct Source {
    size_t caller_input;  // SIZE_MAX for a tensor of sizes.
    Shape shape;          // These three are of such a tensor.
    Ints at_zero;
    Ints slopes;
  };
  // An input of the main graph that the prelude makes. A mask fills only the start of each row.
  struct Feed {
    Shape shape;
    bool is_mask;
  };

  // Its inputs are the caller's, the length, the feeds and the states. A growing one of the caller's is
  // unread.
  Graph main;
  // Its outputs are the feeds, and then one for each complaint.
  Graph prelude;
  std::vector<Source> sources;
  std::vector<Feed> feeds;
  std::vector<std::string> complaints;
};

// Fails, naming a node, where a cache is used for anything but attention.
SplitStep split_step(const Graph& graph, const LengthTrials& trials,
                     const std::vector<InputCondition>& conditions);

}  // namespace staffa
