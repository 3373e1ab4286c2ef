// For each core operator that the GPU takes, the rule that gives its launches.
#pragma once

#include "backends/opencl/builder.h"

namespace staffa::opencl {

using Rule = void (*)(Builder& builder, const Node& node);

// Null when there is none. An alias needs none.
Rule find_rule(const Node& node);

bool is_elementwise(const Node& node);
// Adds an element-wise node to a chain whose result so far is the value `own`.
void append_formula(Builder& builder, Finish& finish, const Node& node, ValueId own);

// The input whose integers the host checks and narrows: a Gather's indices, or a recurrent layer's lengths.
std::optional<size_t> index_input(const Node& node);
// It counts a Gather's from the start.
void narrow_indices(const Graph& graph, const Node& node, const int64_t* indices, std::span<int32_t> places);

// Sets each of `positions` along the middle axis of `x` to the one that `sources` names. With `shares`, to a
// weighted sum of several.
void launch_gather(Builder& builder, TensorId x, const AxisSplit& split, int64_t positions, TensorId sources,
                   std::optional<TensorId> shares, const Finish& finish);

using Rules = std::map<Op, Rule>;
Rules product_rules();
Rules line_rules();
Rules recurrent_rules();
Rules attention_rules();

}  // namespace staffa::opencl
