#include "backends/hexagon/planar/planar_plan.h"

#include <algorithm>
#include <set>

#include "backends/hexagon/planar/planar_builder.h"
#include "base/min_cut.h"

namespace staffa::hexagon {
namespace {

PlanarOption option_of(const Graph& graph, const Node& node) {
  using enum Op;
  if (node.outputs.size() != 1 || !PlanarTensor::suits(graph.output(node))) return {};
  if (is_elementwise_in_any_order(node.op) || node.op == kWholeLookup)
    return elementwise_on_planes(graph, node);
  if (!is_one_of(node.op, kFixedConv, kFixedAveragePool, kMaxPool, kConcat, kRearrange, kTranspose) ||
      !std::ranges::all_of(data_inputs(node),
                           [&](ValueId id) { return PlanarTensor::suits(graph.values[id]); })) {
    return {};
  }
  switch (node.op) {
    case kFixedConv:
      return convolution_on_planes(graph, node);
    case kFixedAveragePool:
      return average_on_planes(graph, node);
    case kMaxPool:
      return max_pool_on_planes(graph, node);
    case kConcat:
      return concat_on_planes(graph, node);
    case kTranspose:
      return transposition_on_planes(graph, node);
    default:
      return move_on_planes(graph, node);
  }
}

}  // namespace

PlanarPlan::PlanarPlan(const Subgraph& subgraph, const Target& target, const Matcher& matcher,
                       const std::function<bool(const Node&)>& is_elsewhere)
    : subgraph_(subgraph), matcher_(matcher) {
  for (const Node& node : subgraph.nodes) {
    const bool may_try = target.planes != Planes::kNever && !is_elsewhere(node);
    options_.push_back(may_try ? with_context([&] { return describe(node); },
                                              [&] { return option_of(subgraph.graph, node); })
                               : PlanarOption());
    is_chosen_.push_back(options_.back().is_open());
  }
  if (target.planes == Planes::kCheapest) choose();
  for (const Node& node : subgraph.nodes) {
    const PlanarOption* option = option_for(node);
    if (option == nullptr) continue;
    const auto widen = [&](ValueId id, int64_t gap) {
      if (gap == 0) return;
      int64_t& shared = gaps_[subgraph.graph.values[id].shape[2]];
      shared = std::max(shared, gap);
    };
    widen(node.inputs[0], option->input_gap);
    widen(node.outputs[0], option->output_gap);
  }
}

std::vector<std::optional<size_t>> PlanarPlan::readers_of(ValueId id) const {
  std::vector<std::optional<size_t>> readers(std::ranges::count(subgraph_.outputs, id));
  for (const int64_t index : matcher_.uses().readers(id)) {
    const Node& reader = subgraph_.graph.nodes[index];
    if (!matcher_.covers(reader)) continue;
    const std::vector<bool>& reads_planes = options_[matcher_.index_of(reader)].reads_planes;
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      if (reader.inputs[i] != id) continue;
      const bool as_planes = i < reads_planes.size() && reads_planes[i];
      readers.push_back(as_planes ? std::optional(matcher_.index_of(reader)) : std::nullopt);
    }
  }
  return readers;
}

// The cheapest choice is a minimum cut, with the planar nodes on the source's side. A tensor is copied once
// for all its readers, so a vertex of its own stands between them and its writer.
void PlanarPlan::choose() {
  // The estimates are rough, so planes have to win by this much.
  constexpr double kDenseDiscount = 0.95;
  const auto rounded = [](double packets) { return static_cast<int64_t>(packets); };
  MinCut cut;
  std::vector<size_t> vertices;
  std::set<ValueId> touched;
  for (size_t i = 0; i < options_.size(); ++i) {
    const PlanarOption& option = options_[i];
    vertices.push_back(option.is_open() ? cut.add_vertex() : MinCut::kSink);
    if (!option.is_open()) continue;
    cut.add_edge(MinCut::kSource, vertices[i], rounded(kDenseDiscount * option.dense_packets));
    cut.add_edge(vertices[i], MinCut::kSink, rounded(option.packets));
    if (!option.writes_dense) touched.insert(subgraph_.nodes[i].outputs[0]);
    for (size_t input = 0; input < option.reads_planes.size(); ++input) {
      if (option.reads_planes[input]) touched.insert(subgraph_.nodes[i].inputs[input]);
    }
  }
  for (const ValueId id : touched) {
    size_t writer = MinCut::kSink;
    if (const int64_t index = matcher_.uses().producer(id); index >= 0) {
      const Node& node = subgraph_.graph.nodes[index];
      if (matcher_.covers(node) && !options_[matcher_.index_of(node)].writes_dense)
        writer = vertices[matcher_.index_of(node)];
    }
    const PlanarTensor likely = PlanarTensor::of(subgraph_.graph.values[id], 1);
    const size_t to_planes = cut.add_vertex();
    const size_t to_dense = cut.add_vertex();
    cut.add_edge(to_planes, writer, rounded(packets_to_planes(likely)));
    cut.add_edge(writer, to_dense, rounded(packets_to_dense(likely)));
    for (const std::optional<size_t>& reader : readers_of(id)) {
      if (reader) cut.add_edge(vertices[*reader], to_planes, MinCut::kUncuttable);
      cut.add_edge(to_dense, reader ? vertices[*reader] : MinCut::kSink, MinCut::kUncuttable);
    }
  }
  packets_ = static_cast<double>(cut.solve());
  for (size_t i = 0; i < options_.size(); ++i) is_chosen_[i] = cut.is_with_source(vertices[i]);
}

PlanarTensor PlanarPlan::outline_of(ValueId id) const {
  const Value& value = subgraph_.graph.values[id];
  const auto gap = gaps_.find(value.shape[2]);
  return PlanarTensor::of(value, gap != gaps_.end() ? gap->second : 0);
}

int64_t PlanarPlan::last_use(ValueId id) const {
  int64_t last = 0;
  for (const std::optional<size_t>& reader : readers_of(id)) {
    if (!reader || !is_chosen_[*reader]) continue;
    last = std::max(last, static_cast<int64_t>(*reader));
    if (options_[*reader].is_view) last = std::max(last, last_use(subgraph_.nodes[*reader].outputs[0]));
  }
  return last;
}

bool PlanarPlan::is_wanted_dense(ValueId id) const {
  return std::ranges::any_of(
      readers_of(id), [&](const std::optional<size_t>& reader) { return !reader || !is_chosen_[*reader]; });
}

}  // namespace staffa::hexagon
