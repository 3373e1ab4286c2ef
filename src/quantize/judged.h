// The tensors by which a model's accuracy is measured.
#pragma once

#include "quantize/logits.h"
#include "quantize/quantize.h"
#include "quantize/roles.h"

namespace staffa {

enum class Comparison : uint8_t {
  kElements,
  kRows,  // The data chooses them and their order, so each is compared with the nearest.
  kSize,  // Of integers that the data chooses.
};

struct Judged {
  std::string output;
  std::string label;  // No two have the same.
  ValueId tensor;
  OutputPart part;
  Comparison comparison;
  Logits logits;
};

// The outputs, with each branch of a Concat on its own. Behind an output that is a decision, such as a
// class's number or a list of boxes, also the last tensors that are plain numbers. What a random operator
// changes is left out, and so are states, whose errors show in the steps that follow.
std::vector<Judged> find_judged(const Graph& graph, const Roles& roles);

// Where an output joins branches of unlike ranges, each keeps its encoding, and the host joins them in
// float32.
void separate_branches(Graph& graph, Roles& roles, const Extents& extents);

}  // namespace staffa
