// The operators that find places, and those that read or write at them.
#include <algorithm>

#include "backends/opencl/rules.h"
#include "ops/indexing.h"
#include "ops/recurrent.h"

namespace staffa::opencl {
namespace {

IndexedRuns runs_of(const Graph& graph, const Node& node) {
  return IndexedRuns::of(graph, node).value_or(IndexedRuns());
}

void add_search(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const AxisSplit split = AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node));
  const int64_t count = graph.output(node).shape[axis_of(graph, node)];
  const auto& p = node.parameters.as<TopIndicesParameters>();
  const bool each_ranks_itself = count > 1 || (!builder.target().is_serial && split.lines() < split.length);
  const TensorId x = builder.input(node, 0);
  KernelCall call = builder.call({"top"}, 1);
  call.define("WIDTH", 1);
  call.define("LARGEST", p.finds_largest);
  call.define("PREFERS_LAST", p.prefers_last);
  call.define("EACH_RANKS_ITSELF", each_ranks_itself);
  call.input("x", x, {split.lines() * split.length * (each_ranks_itself ? split.length + 1 : 1)});
  call.output("places", builder.output(node), split.lines() * count);
  call.axis("inner", split.inner);
  call.number("length", split.length);
  call.number("count", count);
  builder.launch(std::move(call), each_ranks_itself ? split.length : 1, split.lines());
}

void add_gather(Builder& builder, const Node& node) {
  const Shape& shape = builder.graph().input(node, 0).shape;
  const int64_t run = node.op == Op::kGather ? 0 : runs_of(builder.graph(), node).run;
  const AxisSplit split = run == 0 ? AxisSplit::around(shape, axis_of(builder.graph(), node))
                                   : AxisSplit{1, element_count(shape) / run, run};
  const TensorId x = builder.input(node, 0);
  const TensorId sources = builder.indices(node);
  launch_gather(builder, x, split, builder.tensor(sources).count, sources, std::nullopt,
                builder.finish(node));
}

void add_scatter(Builder& builder, const Node& node) {
  const int64_t run = runs_of(builder.graph(), node).run;
  const TensorId x = builder.input(node, 0);
  const TensorId updates = builder.input(node, 1);
  const TensorId sources = builder.indices(node);
  const Finish finish = builder.finish(node);
  const int lanes = finish.width(run, builder.target().lanes);
  KernelCall call = builder.call({"scatter"}, lanes);
  const int64_t replaced = std::min(builder.tensor(updates).count, finish.results());
  call.input("x", x, {finish.results() - replaced, lanes});
  call.input("updates", updates, {replaced, lanes});
  call.input("sources", sources, {finish.results() / lanes});
  call.number("run_length", run);
  finish.write(call, lanes);
  builder.launch(std::move(call), run / lanes, builder.tensor(sources).count);
}

void add_grid_sample(Builder& builder, const Node& node) {
  const auto& p = node.parameters.as<GridParameters>();
  const Shape& image = builder.graph().input(node, 0).shape;
  const Shape& shape = builder.graph().output(node).shape;
  const TensorId x = builder.input(node, 0);
  const TensorId grid = builder.input(node, 1);
  const Finish finish = builder.finish(node);
  const int lanes = finish.width(shape[3], builder.target().lanes);
  KernelCall call = builder.call({"grid_sample"}, lanes);
  call.define("PADDING", static_cast<int>(p.padding));
  call.define("NEAREST", p.mode == Interpolation::kNearest);
  call.input("x", x, {finish.results() * (p.mode == Interpolation::kNearest ? 1 : 4), lanes});
  call.input("grid", grid, {2 * finish.results() / lanes});
  call.real("margin", p.aligns_corners ? 0 : 0.5F);
  call.number("height", image[1]);
  call.number("width", image[2]);
  call.number("channels", shape[3]);
  call.axis("points", shape[1] * shape[2]);
  finish.write(call, lanes);
  builder.launch(std::move(call), shape[3] / lanes, shape[0] * shape[1] * shape[2]);
}

}  // namespace

std::optional<size_t> index_input(const Node& node) {
  if (node.op == Op::kRecurrent) return Recurrence::kLengths;
  if (is_scatter(node)) return 2;
  return is_one_of(node.op, Op::kGather, Op::kGatherElements, Op::kGatherND) ? std::optional<size_t>(1)
                                                                             : std::nullopt;
}

int64_t count_places(const Graph& graph, const Node& node) {
  if (is_one_of(node.op, Op::kRecurrent, Op::kGather))
    return element_count(graph.input(node, index_input(node).value_or(0)).shape);
  return element_count(graph.output(node).shape) / runs_of(graph, node).run;
}

void narrow_indices(const Graph& graph, const Node& node, const int64_t* indices, std::span<int32_t> places) {
  if (node.op == Op::kRecurrent) {
    const Recurrence shape = Recurrence::of(graph, node);
    for (int32_t& place : places) place = static_cast<int32_t>(shape.checked_length(*indices++));
  } else if (node.op == Op::kGather) {
    const size_t axis = axis_of(graph, node);
    const int64_t length = graph.input(node, 0).shape[axis];
    for (int32_t& place : places) place = static_cast<int32_t>(checked_index(*indices++, length, axis));
  } else {
    const IndexedRuns runs = runs_of(graph, node);
    std::ranges::fill(places, -1);
    for (int32_t position = 0; position < runs.runs(); ++position) {
      const auto source = static_cast<int32_t>(runs.source_of(position, indices));
      places[is_scatter(node) ? source : position] = is_scatter(node) ? position : source;
    }
  }
}

TensorId convert_places(Builder& builder, TensorId from, Type type, const Node* gather) {
  const int64_t count = builder.tensor(from).count;
  const IndexedRuns runs = gather != nullptr && gather->op != Op::kGather
                               ? runs_of(builder.graph(), *gather)
                               : IndexedRuns{.count = count, .inner = 1, .lengths = {0}};
  const TensorId to = builder.add_tensor({type, count});
  KernelCall call = builder.call({"places"}, 1);
  call.define("WIDTH", 1);
  call.define("FROM_WORDS", size_of(builder.tensor(from).type) / 4);
  call.define("TO_WORDS", size_of(type) / 4);
  call.input("from", from, {count});
  call.output("to", to, count);
  call.axis("inner", runs.inner);
  call.axis("count", runs.count);
  call.number("length", runs.lengths[0]);
  builder.launch(std::move(call), count, 1);
  return to;
}

std::optional<int64_t> searched_length(const Graph& graph, ValueId id) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs[0] != id) continue;
    if (node->op == Op::kTopIndices) return graph.input(*node, 0).shape[axis_of(graph, *node)];
    if (!operator_of(*node).is_alias || graph.input(*node, 0).type != Type::kInt64) break;
    id = node->inputs[0];
  }
  return std::nullopt;
}

std::optional<std::string> why_not_indexed(const Graph& graph, const Node& node) {
  if (node.op == Op::kGridSample) {
    const auto& p = node.parameters.as<GridParameters>();
    if (!p.channels_last || p.mode == Interpolation::kCubic)
      return "the GPU samples only images, and not by cubics";
  }
  const std::optional<size_t> input = index_input(node);
  if (!input || !node.has_input(*input)) return std::nullopt;
  Shape lengths;
  if (node.op == Op::kGather) {
    lengths = {graph.input(node, 0).shape[axis_of(graph, node)]};
  } else if (node.op != Op::kRecurrent) {
    const std::optional<IndexedRuns> runs = IndexedRuns::of(graph, node);
    if (!runs) return "its indices cover only part of the other axes";
    if (!is_scatter(node)) lengths = runs->lengths;
    if (is_scatter(node) && node.parameters.as<ScatterParameters>().combine)
      return "the GPU's scatters only replace";
  }
  const std::optional<int64_t> searched = searched_length(graph, node.inputs[*input]);
  if (searched && (lengths.size() != 1 || *searched > lengths[0]))
    return "its indices come from a search, and the GPU cannot check them";
  return std::nullopt;
}

Rules index_rules() {
  using enum Op;
  return {{kTopIndices, add_search},     {kGather, add_gather},           {kGatherElements, add_gather},
          {kGatherND, add_gather},       {kScatterElements, add_scatter}, {kScatterND, add_scatter},
          {kGridSample, add_grid_sample}};
}

}  // namespace staffa::opencl
