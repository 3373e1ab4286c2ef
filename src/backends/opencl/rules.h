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

// The input whose integers the host checks and narrows: indices, or a recurrent layer's lengths.
std::optional<size_t> index_input(const Node& node);
// They become places that count from the start: a Gather's along its axis, and the other gathers' among all
// of the tensor's runs. A scatter gets, for each run of its output, the update that goes there, or -1.
int64_t count_places(const Graph& graph, const Node& node);
void narrow_indices(const Graph& graph, const Node& node, const int64_t* indices, std::span<int32_t> places);
// Between int32 and int64, for places that a search on the GPU found. With `gather`, to the form that it
// reads.
TensorId convert_places(Builder& builder, TensorId from, Type type, const Node* gather = nullptr);
// If a value holds the places that a search found, in any shape, the length of the axis that it searched.
std::optional<int64_t> searched_length(const Graph& graph, ValueId id);
// Why the GPU refuses a form of such an operator, if it does.
std::optional<std::string> why_not_indexed(const Graph& graph, const Node& node);

// Sets each of `positions` along the middle axis of `x` to the one that `sources` names. With `shares`, to a
// weighted sum of several.
void launch_gather(Builder& builder, TensorId x, const AxisSplit& split, int64_t positions, TensorId sources,
                   std::optional<TensorId> shares, const Finish& finish);

// Over all positions of the window, the taps that do not lie in the padding.
int64_t taps_inside(const WindowAxis& axis);

// The largest power of two, up to `most`, that fits a wave. It is at least 1.
int largest_team(const Target& target, int64_t most);

using Rules = std::map<Op, Rule>;
Rules product_rules();
Rules index_rules();
Rules line_rules();
Rules recurrent_rules();
Rules attention_rules();

}  // namespace staffa::opencl
