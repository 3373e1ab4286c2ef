#include "runtime/placement.h"

#include <algorithm>

namespace staffa {
namespace {

// Sizes that a model computes from its inputs' data. The host does that for a runtime that cannot.
bool is_shape_arithmetic(const Graph& graph, const Node& node) {
  const auto holds_sizes = [&](ValueId id) {
    if (id == kNoValue) return true;
    const Value& value = graph.values[id];
    return !value.encoding && (value.type == Type::kInt64 || value.type == Type::kBool) &&
           value.shape.size() <= 1 && element_count(value.shape) <= 2 * int64_t{kMaxRank};
  };
  return std::ranges::all_of(node.inputs, holds_sizes) && std::ranges::all_of(node.outputs, holds_sizes);
}

Placement place(const Graph& graph, const Node& node, std::span<const Runtime> runtimes) {
  Placement placement;
  if (node.is_conversion) return placement;
  for (const Runtime& runtime : runtimes) {
    const std::optional<std::string> refusal = runtime.backend->refusal(graph, node);
    if (!refusal) {
      placement.runtime = &runtime;
      break;
    }
    placement.reason += concat(placement.reason.empty() ? "" : "; ", "not on ", runtime.name, ": ", *refusal);
  }
  return placement;
}

void split_large_images(PlacedGraph& placed, std::span<const Runtime> runtimes) {
  std::vector<int64_t> limits;
  limits.reserve(placed.placements.size());
  for (const Placement& placement : placed.placements) {
    limits.push_back(placement.runtime != nullptr ? placement.runtime->backend->band_bytes() : 0);
  }
  if (!split_into_bands(placed.graph, limits)) return;
  placed.placements.clear();
  for (const Node& node : placed.graph.nodes) {
    placed.placements.push_back(place(placed.graph, node, runtimes));
  }
}

}  // namespace

PlacedGraph PlacedGraph::make(Graph model, LoweringChoices choices, std::span<const Runtime> runtimes) {
  recognize_shuffles(model);
  choose_layout(model);
  simplify_transposes(model);

  if (runtimes[0].float_only) {
    for (const Node& node : model.nodes) choices.float_nodes.insert(node.outputs[0]);
  }
  // A fixed-point node that lands on a float-only runtime is lowered again, as float32.
  while (true) {
    PlacedGraph placed{.graph = model, .converter = &runtimes[0].host()};
    lower_fixed_point(placed.graph, choices);
    gather_edges(placed.graph);
    const size_t float_nodes = choices.float_nodes.size();
    for (Node& node : placed.graph.nodes) {
      const Runtime* runtime = placed.placements.emplace_back(place(placed.graph, node, runtimes)).runtime;
      if (runtime == nullptr && is_shape_arithmetic(placed.graph, node)) node.is_conversion = true;
      if (runtime != nullptr && runtime->float_only && placed.graph.output(node).holds_codes()) {
        choices.float_nodes.insert(node.outputs[0]);
      }
    }
    if (choices.float_nodes.size() != float_nodes) continue;
    split_large_images(placed, runtimes);
    return placed;
  }
}

void PlacedGraph::require_complete() const {
  std::vector<std::string> refused;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (placements[i].runtime == nullptr && !graph.nodes[i].is_conversion) {
      refused.push_back(describe(graph.nodes[i]) + ": " + placements[i].reason);
    }
  }
  if (refused.empty()) return;
  if (std::ranges::none_of(graph.values, &Value::holds_codes)) {
    fail(Status::kUnsupported,
         "the model is not quantised, and dsp runs fixed point only. Quantise it first:\n",
         "  staffa quantize MODEL --calibration FOLDER_OF_SAMPLES -o quantized.stf");
  }
  fail(Status::kUnsupported, "no listed runtime takes these nodes:\n  ", join(refused, "\n  "),
       "\nAllow a fallback by listing cpu too, as in --runtime dsp,cpu");
}

}  // namespace staffa
