// For each operator that computes, the integer operator that stands in for it, with its multipliers,
// shifts and tables. They come from IEEE additions, multiplications and divisions alone, so every machine
// gets the same ones.
#pragma once

#include "graph/graph.h"
#include "ops/fixed_point.h"

namespace staffa {

// Unsigned 8 bits for the whole tensor.
bool is_activation_encoding(const std::optional<Encoding>& encoding);

// The integer form of a node whose outputs have such encodings; nothing when it has none, or an input lacks
// one. Its inputs and outputs are still those of `node`.
std::optional<Node> fixed_point_form(const Graph& graph, const Node& node);

// The attributes of a Lookup that changes codes from one encoding to another.
Attributes requantization(const Encoding& from, const Encoding& to);

Rescale make_rescale(double factor);

}  // namespace staffa
