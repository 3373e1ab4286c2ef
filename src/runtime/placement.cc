#include "runtime/placement.h"

#include <algorithm>

#include "runtime/islands.h"
#include "runtime/user_operators.h"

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

// So it does with what only brings a tensor into a user-defined operator's form, or back.
bool is_host_chore(const Graph& graph, const Node& node) {
  if (udo::is_user_defined(node)) return false;
  return is_shape_arithmetic(graph, node) || node.attributes.flag("serves_udo");
}

Placement place(const Graph& graph, const Node& node, std::span<const Runtime> runtimes) {
  if (const std::optional<Placement> arranged = arranged_placement(node, runtimes)) return *arranged;
  Placement placement;
  if (node.is_conversion) return placement;
  for (const Runtime& runtime : runtimes) {
    // Such a node is asked about again, in float32.
    const bool is_widened = runtime.float_only && graph.output(node).holds_codes();
    const std::optional<std::string> refusal =
        is_widened ? std::nullopt : runtime.backend->refusal(graph, node);
    if (!refusal) {
      placement.runtime = &runtime;
      break;
    }
    placement.refuse(runtime, *refusal);
  }
  return placement;
}

// Where the caller passes codes to a layer on the DSP, the DSP changes their layout too. The host then need
// not touch them.
void leave_codes_to_the_dsp(Graph& graph, std::span<const Runtime> runtimes) {
  const std::vector<int64_t> producers = graph.find_producers();
  for (Node& node : graph.nodes) {
    if (!node.is_conversion || (node.op != "Transpose" && node.op != "Reshape") ||
        !graph.output(node).holds_codes())
      continue;
    const Node* layer = nullptr;
    if (std::ranges::count(graph.inputs, node.inputs[0], &Port::value) > 0) {
      const auto reader = std::ranges::find_if(graph.nodes, [&](const Node& later) {
        return std::ranges::count(later.inputs, node.outputs[0]) > 0;
      });
      if (reader != graph.nodes.end()) layer = &*reader;
    } else if (std::ranges::count(graph.outputs, node.outputs[0], &Port::value) > 0 &&
               producers[node.inputs[0]] >= 0) {
      layer = &graph.nodes[producers[node.inputs[0]]];
    }
    const Runtime* runtime = layer != nullptr ? place(graph, *layer, runtimes).runtime : nullptr;
    if (runtime == nullptr || runtime->core != udo::Core::kDsp) continue;
    Node moved = node;
    moved.is_conversion = false;
    if (place(graph, moved, runtimes).runtime == runtime) node = std::move(moved);
  }
}

void allow_floats_on_dsp(Node& node) {
  if (!udo::is_user_defined(node) && !node.attributes.flag("serves_udo"))
    node.attributes.set(kFloatsOnDsp, int64_t{1});
}

bool takes_every_float(const Graph& graph, const Runtime& dsp) {
  return std::ranges::all_of(graph.nodes, [&](Node node) {
    allow_floats_on_dsp(node);
    return node.is_conversion || (node.attributes.flag(kFloatsOnDsp) && !dsp.backend->refusal(graph, node));
  });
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
  move_islands_to_host(placed, runtimes);
}

}  // namespace

void Placement::refuse(const Runtime& refusing, std::string_view why) {
  reason += concat(reason.empty() ? "" : "; ", "not on ", refusing.name, ": ", why);
}

PlacedGraph PlacedGraph::make(Graph model, LoweringChoices choices, std::span<const Runtime> runtimes) {
  recognize_shuffles(model);
  arrange_user_operators(model, runtimes);
  choose_layout(model);
  simplify_transposes(model);

  if (runtimes[0].float_only) {
    for (const Node& node : model.nodes) choices.float_nodes.insert(node.outputs[0]);
  }
  const bool has_packed_weights = std::ranges::count(model.nodes, "PackedMatMul", &Node::op) > 0;
  const bool needs_quantizing =
      runtimes.size() == 1 && runtimes[0].name == "dsp" && !has_packed_weights &&
      std::ranges::none_of(model.values, [](const Value& value) { return value.encoding.has_value(); });
  // Float32 is worth the DSP's time between its products, and where it alone is to run a whole model.
  if (has_packed_weights || (needs_quantizing && takes_every_float(model, runtimes[0]))) {
    for (Node& node : model.nodes) allow_floats_on_dsp(node);
  }
  // A fixed-point node that lands on a float-only runtime is lowered again, as float32. It keeps the reason
  // why it landed there.
  std::map<ValueId, Placement> widened;
  while (true) {
    PlacedGraph placed{.graph = model,
                       .converter = &runtimes[0].host(),
                       .needs_quantizing = needs_quantizing,
                       .lists_cpu = std::ranges::count(runtimes, udo::Core::kCpu, &Runtime::core) > 0};
    lower_fixed_point(placed.graph, choices);
    leave_codes_to_the_dsp(placed.graph, runtimes);
    gather_edges(placed.graph);
    for (Node& node : placed.graph.nodes) {
      Placement& placement = placed.placements.emplace_back(place(placed.graph, node, runtimes));
      if (placement.runtime == nullptr && is_host_chore(placed.graph, node)) node.is_conversion = true;
      const auto earlier = widened.find(node.outputs[0]);
      if (earlier != widened.end() && earlier->second.runtime == placement.runtime)
        placement = earlier->second;
    }
    move_islands_to_host(placed, runtimes);
    const size_t float_nodes = choices.float_nodes.size();
    for (size_t i = 0; i < placed.placements.size(); ++i) {
      const Node& node = placed.graph.nodes[i];
      const Runtime* runtime = placed.placements[i].runtime;
      if (runtime == nullptr || !runtime->float_only || !placed.graph.output(node).holds_codes()) continue;
      choices.float_nodes.insert(node.outputs[0]);
      widened[node.outputs[0]] = placed.placements[i];
    }
    if (choices.float_nodes.size() != float_nodes) continue;
    split_large_images(placed, runtimes);
    join_user_operators(placed);
    return placed;
  }
}

void PlacedGraph::require_complete() const {
  std::vector<std::string> refused;
  bool refuses_own = false;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (placements[i].runtime == nullptr && !graph.nodes[i].is_conversion) {
      refused.push_back(describe(graph.nodes[i]) + ": " + placements[i].reason);
      refuses_own = refuses_own || !udo::is_user_defined(graph.nodes[i]);
    }
  }
  if (refused.empty()) return;
  if (needs_quantizing && refuses_own) {
    fail(Status::kUnsupported,
         "the model is not quantised, and dsp runs fixed point only. Quantise it first:\n",
         "  staffa quantize MODEL --calibration FOLDER_OF_SAMPLES -o quantized.stf");
  }
  fail(
      Status::kUnsupported, "no listed runtime takes these nodes:\n  ", join(refused, "\n  "),
      lists_cpu ? "" : "\nAllow a fallback by listing cpu too, as in --runtime dsp,cpu or --runtime gpu,cpu");
}

}  // namespace staffa
