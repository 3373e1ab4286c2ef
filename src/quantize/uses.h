// Questions about a graph that several of the quantiser's steps ask.
#pragma once

#include "graph/uses.h"
#include "ops/operator.h"

namespace staffa {

// As Uses::count, without the nodes that only read a shape.
std::vector<int> count_data_uses(const Graph& graph);

bool is_any_marked(std::span<const ValueId> ids, const std::vector<bool>& marks);

// It sums products, so it has real work to do whatever it reads.
bool is_layer(const Node& node);

// For each value, whether it is one of `marks` or is computed from one. A shape is computed from nothing.
std::vector<bool> find_downstream(const Graph& graph, std::vector<bool> marks);

// Has `node` write the value `id`, from a new value that takes what went there before. Gives that value.
ValueId insert_node_before(Graph& graph, ValueId id, Node node);

// The names that reports use, since a pass may leave a tensor without one.
std::string tensor_label(const Graph& graph, const Uses& uses, ValueId id);
std::string weights_label(const Graph& graph, const Node& layer);

// A name matches itself, and a pattern as a shell has them.
bool name_matches(const std::string& pattern, const std::string& name);

}  // namespace staffa
