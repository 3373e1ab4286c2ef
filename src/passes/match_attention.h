// Finds the attention that reads a cache, or keys that are an input: an Attention node, or the MatMul,
// masking, Softmax and MatMul that exporters write in its place.
#pragma once

#include "passes/length_trials.h"

namespace staffa {

// The keys or the values.
struct AttendedState {
  ValueId state;
  ValueId fresh;  // The rows that a run adds, in the state's layout; none unless it is a cache.
  int64_t axis;   // Along which it grows.
  int64_t depth;
  int64_t heads;
};

struct ScoreMask {
  enum Kind : uint8_t { kAdded, kShows, kHides };

  ValueId value;
  Kind kind;
  double factor;  // Of an added one. For a condition, what the hidden scores become.
  auto operator<=>(const ScoreMask&) const = default;
};

struct AttentionMatch {
  const Node* last;
  ValueId queries;
  // If not 0, the queries and the result are [batch, tokens, this many heads * depth].
  int64_t joined_heads = 0;
  AttendedState keys;
  AttendedState values;
  double scale = 1;
  std::vector<ScoreMask> masks;
  Shape scores;  // In the first trial, where the masks meet them.
  bool is_causal = false;
};

// Of the attention that ends in `node`. Nothing where there is none, or Staffa cannot fuse it.
std::optional<AttentionMatch> match_attention(const Graph& graph, const Uses& uses,
                                              const LengthTrials& trials, const Node& node);

}  // namespace staffa
