// Which tensors are quantised, and which nodes are left to the host.
#pragma once

#include <set>

#include "ops/operator.h"
#include "quantize/statistics.h"

namespace staffa {

// As Graph::count_uses, without the nodes that only read a shape.
std::vector<int> count_data_uses(const Graph& graph);

// Has `node` write the value `id`, from a new value that takes what went there before. Gives that value.
ValueId insert_node_before(Graph& graph, ValueId id, Node node);

// An attention mask, added to scores on their way to a Softmax.
struct Masking {
  ValueId scores;
  ValueId mask;
  ValueId sum;
};

struct Roles {
  bool may_hold_masked(ValueId id) const {
    return std::ranges::any_of(
        maskings, [&](const Masking& masking) { return masking.mask == id || masking.sum == id; });
  }

  std::vector<bool> is_encoded;
  std::vector<Masking> maskings;
};

// It also writes masks as sums, and marks as conversions the nodes that only make sizes, indices and masks.
Roles find_roles(Graph& graph, const std::set<std::string>& kept_in_float);

// A tensor by which the model's accuracy is measured.
struct Judged {
  std::string output;
  ValueId tensor;
};

// The outputs, with each branch of a Concat on its own. For an output that has no encoding, such as a class's
// number, the last tensors that do.
std::vector<Judged> find_judged(const Graph& graph, const Roles& roles);

// Where an output joins branches of unlike ranges, each keeps its encoding, and the host joins them in
// float32.
void separate_branches(Graph& graph, Roles& roles, const Extents& extents);

}  // namespace staffa
