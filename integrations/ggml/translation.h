// Turns ggml's nodes into a recipe, and notes which memory its inputs and outputs stand for.
//
// In ggml, views and in-place results alias memory freely. So an operand is followed by its address: it is a
// view of the last result that was written there, or else an input.
#pragma once

#include <ggml-impl.h>

#include "recipe.h"
#include "turns.h"
#include "weight_store.h"

namespace staffa::ggml {

struct Translation {
  // From the node `first` on. It ends before a node that reads what cannot be stated as a view of one result.
  static Translation of(const ggml_cgraph& graph, int first, WeightStore& store);

  // Takes hold of the weights again. False if any is gone, because its tensor was written or freed.
  bool hold_weights();

  Recipe recipe;
  std::vector<std::variant<Region, Turns, std::weak_ptr<const Weights>>> inputs;
  std::vector<std::shared_ptr<const Weights>> held_weights;
  // To be written in this order. The recipe has one more if it writes to a cache.
  std::vector<Region> outputs;
  int end = 0;
  int64_t weight_macs = 0;
};

}  // namespace staffa::ggml
