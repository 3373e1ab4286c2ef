// Only the differences between logits count. A large mean, as GPT-2's have, would hide the errors in those.
#pragma once

#include <optional>
#include <set>

#include "ops/parameters.h"
#include "runtime/binding.h"

namespace staffa {

// Tells whether a tensor holds logits, once its shape is known.
struct Logits {
  // The energy of `values`, less `subtracted` if that is given, about the mean of each line of logits. It is
  // 0 for a tensor that holds none.
  double centred_energy(const TensorView& values, std::span<const float> subtracted = {}) const;

  std::optional<SoftmaxParameters> softmax;  // The one that reads it.
  std::set<int64_t> vocabularies;            // A last axis of such a size has a logit for each word.
};

// The lengths of the model's tables of embeddings, and the widths of its very wide layers.
std::set<int64_t> find_vocabularies(const Graph& graph);

}  // namespace staffa
