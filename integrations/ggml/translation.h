// Turns ggml's nodes into a recipe, and notes which memory its inputs and outputs stand for.
//
// In ggml, views and in-place results alias memory freely. So an operand is followed by its address: it is a
// view of the last result that was written there, or else an input.
#pragma once

#include <ggml-impl.h>

#include "recipe.h"
#include "region.h"
#include "weight_store.h"

namespace staffa::ggml {

struct Translation {
  // From the node `first` on. It ends before a node that reads what cannot be stated as a view of one result.
  static Translation of(const ggml_cgraph& graph, int first, WeightStore& store);

  Recipe recipe;
  std::vector<std::variant<Region, std::shared_ptr<const Weights>>> inputs;
  std::vector<Region> outputs;  // To be written in this order.
  int end = 0;
  int64_t weight_macs = 0;
};

}  // namespace staffa::ggml
