// Which tensors are quantised, and which nodes are left to the host.
#pragma once

#include <set>

#include "quantize/masks.h"
#include "quantize/uses.h"

namespace staffa {

struct Roles {
  // Where an input's data first is float32.
  struct Entry {
    std::string input;
    ValueId tensor;
  };

  // What the inputs' data and tables of embeddings turn into, as opposed to sizes, indices and masks.
  std::vector<bool> is_signal;
  std::vector<bool> is_encoded;
  std::vector<Entry> entries;
  // Made on the host from constants and sizes, or with bounds from positions, and then used as activations.
  Values fills;
  std::map<ValueId, Range> bounds;  // See bounds.h.
  Masks masks;
};

// It also writes masks as sums, and marks as conversions the nodes that only make sizes, indices and masks.
Roles find_roles(Graph& graph, const std::set<std::string>& kept_in_float);

// Planning folds these, and arithmetic with one exact number is a table.
void release_single_numbers(Roles& roles, const Extents& extents);

}  // namespace staffa
