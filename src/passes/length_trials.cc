#include "passes/length_trials.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/operator.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// Every value becomes an output, so that it can be found after the nodes are rewritten.
Graph showing_everything(Graph graph) {
  graph.states.clear();
  graph.outputs.clear();
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (!graph.values[id].constant) graph.values[id].encoding.reset();
    graph.outputs.push_back({.value = id});
  }
  return graph;
}

}  // namespace

LengthTrials::LengthTrials(const Graph& graph, std::vector<Shape> shapes, const GrowingInputs& growing)
    : kinds_(graph.values.size()) {
  const size_t first_state = graph.caller_inputs().size();
  for (size_t trial = 0; trial < kLengths.size(); ++trial) {
    for (const auto& [input, extra] : growing) shapes[input].back() = kLengths[trial] + extra;
    for (size_t i = 0; i < graph.states.size(); ++i) {
      if (graph.states[i].kind == StateKind::kGrowing)
        shapes[first_state + i][graph.states[i].axis] = kLengths[trial];
    }
    Graph sized = showing_everything(graph);
    for (size_t i = 0; i < shapes.size(); ++i) sized.values[sized.inputs[i].value].shape = shapes[i];
    try {
      specialize(sized);
    } catch (const Error& error) {
      // An index that is out of range only shows that this length is too great.
      fail(error.status() == Status::kInvalidArgument ? Status::kInvalidModel : error.status(), error.what());
    }
    const std::vector<bool> unsized = find_unsized(sized);
    for (const Port& port : sized.outputs) {
      const Value& value = sized.values[port.value];
      // A factor is read as a number. Of other weights, only the shape matters.
      const bool is_widened = value.constant && value.encoding && value.constant->count() == 1;
      trials_[trial].push_back({value.shape,
                                is_widened ? dequantize(*value.constant, *value.encoding) : value.constant,
                                !unsized[port.value]});
    }
  }
  count_rows(graph);

  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph.values[id].constant) kinds_[id] = {.is_fixed = true, .is_early = true, .is_light = true};
  }
  for (size_t i = 0; i < first_state; ++i) {
    const ValueId id = graph.inputs[i].value;
    const bool is_early = growing.contains(i) || !is_float(graph.values[id].type);
    kinds_[id] = {.is_early = is_early, .is_light = is_early, .follows_length = growing.contains(i)};
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) kinds_[id] = kind_of(graph, node, id);
  }
}

void LengthTrials::count_rows(const Graph& graph) {
  for (const Port& port : graph.caller_outputs()) {
    if (!grows(port.value)) continue;
    fail(Status::kUnsupported, "output ", quote(port.name), " grows with them");
  }
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const State& state = graph.states[i];
    if (state.kind != StateKind::kGrowing) continue;
    const ValueId id = graph.outputs[graph.output_of_state(i)].value;
    for (size_t trial = 0; trial < kLengths.size(); ++trial) {
      const Shape& present = trials_[trial][id].shape;
      const int64_t added = state.axis < std::ssize(present) ? present[state.axis] - kLengths[trial] : 0;
      if (rows_ == 0) rows_ = added;
      if (added > 0 && added == rows_) continue;
      fail(Status::kUnsupported, "every run must add the same number of rows to each cache, and ",
           quote(state.output), " has shape ", present, " after a cache of ", kLengths[trial]);
    }
  }
}

Ints LengthTrials::size_slopes(ValueId id) const {
  const auto sizes_at = [&](size_t trial) {
    const std::optional<Tensor>& sizes = trials_[trial][id].constant;
    return sizes ? sizes->converted<int64_t>() : Ints();
  };
  static_assert(kLengths[1] == kLengths[0] + 1);
  Ints slopes = sizes_at(1);
  std::ranges::transform(slopes, sizes_at(0), slopes.begin(), [](int64_t later, int64_t earlier) {
    return checked_add(later, checked_mul(earlier, -1));
  });
  return slopes;
}

bool LengthTrials::is_straight(ValueId id) const {
  const std::optional<Tensor>& first = constant(id);
  const std::optional<Tensor>& last = trials_[2][id].constant;
  if (grows(id) || !first || !last || first->type() != Type::kInt64) return false;
  Ints due = size_slopes(id);
  std::ranges::transform(due, first->elements<int64_t>(), due.begin(), [](int64_t slope, int64_t size) {
    return checked_add(size, checked_mul(slope, kLengths[2] - kLengths[0]));
  });
  return std::ranges::equal(due, last->elements<int64_t>());
}

LengthTrials::Kind LengthTrials::kind_of(const Graph& graph, const Node& node, ValueId output) const {
  const auto all_inputs = [&](const auto& holds) {
    return std::ranges::all_of(node.inputs, [&](ValueId id) { return id == kNoValue || holds(id); });
  };
  const auto is_data = [&](ValueId id) { return std::ranges::count(data_inputs(node), id) > 0; };
  // Picking, joining and adding straight lines gives straight lines.
  const bool makes_sizes =
      node.op == Op::kShape ||
      ((operator_of(node).only_selects || is_one_of(node.op, Op::kAdd, Op::kSub)) &&
       all_inputs([&](ValueId id) { return is_fixed(id) || (is_size(id) && is_data(id)); }));
  if (makes_sizes && is_straight(output)) {
    const bool follows = std::ranges::any_of(size_slopes(output), [](int64_t slope) { return slope != 0; });
    return {.is_fixed = !follows,
            .is_size = follows,
            .is_early = true,
            .is_light = true,
            .follows_length = follows};
  }
  if (operator_of(node).is_random || node.op == Op::kShape) return {};
  Kind kind{.is_fixed = constant(output) && all_inputs([&](ValueId id) { return is_fixed(id); }),
            .is_early = all_inputs([&](ValueId id) { return is_early(id); }),
            .follows_length = !all_inputs([&](ValueId id) { return !kinds_[id].follows_length; })};
  kind.is_light = all_inputs([&](ValueId id) { return kinds_[id].is_light; }) &&
                  (kind.is_fixed || kind.follows_length || !is_float(graph.values[output].type));
  return kind;
}

}  // namespace staffa
