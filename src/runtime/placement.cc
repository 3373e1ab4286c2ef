#include "runtime/placement.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/uses.h"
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

// For each value, whether it is made from nothing but constants and the places that a search has found.
std::vector<bool> find_found_places(const Graph& graph) {
  std::vector<bool> is_found(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto is_ready = [&](ValueId id) {
      return id == kNoValue || is_found[id] || graph.values[id].constant;
    };
    const bool follows =
        !graph.output(node).holds_codes() && std::ranges::all_of(node.inputs, is_ready) &&
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && is_found[id]; });
    const bool computes = count_macs(graph, node) > 0;
    for (const ValueId id : node.outputs) is_found[id] = node.op == Op::kTopIndices || (follows && !computes);
  }
  return is_found;
}

// Decides where the nodes of one model run. What it knows of them lies in its own tables, not in the graph.
class Placer {
 public:
  Placer(Graph model, LoweringChoices choices, std::span<const Runtime> runtimes)
      : model_(std::move(model)), choices_(std::move(choices)), runtimes_(runtimes) {}

  PlacedGraph run() && {
    lay_out();
    decide_on_slow_nodes();
    PlacedGraph placed = lower_and_place();
    while (widen_for_float_runtimes(placed)) placed = lower_and_place();
    const WeightSources sources = find_widened_weights(placed.graph);
    split_large_images(placed);
    join_user_operators(placed);
    restore_codes(placed, sources);
    return placed;
  }

 private:
  // The quantised weights that lowering has made floats of, by the address of those floats.
  using WeightSources = std::map<const std::byte*, const Value*>;

  void lay_out() {
    leave_constants_to_host();
    recognize_shuffles(model_);
    gather_whole_rows(model_);
    users_ = arrange_user_operators(model_, runtimes_);
    choose_layout(model_);
    simplify_transposes(model_);
    if (!runtimes_[0].float_only) return;
    for (const Node& node : model_.nodes) choices_.float_nodes.insert(node.outputs[0]);
  }

  // A part of a float32 constant that shapes select is not folded if it has an encoding. It is only
  // converted.
  void leave_constants_to_host() {
    for (Node& node : model_.nodes) {
      const auto is_real_constant = [&](ValueId id) {
        return id == kNoValue || (model_.values[id].constant && !model_.values[id].encoding);
      };
      if (operator_of(node).only_selects && std::ranges::all_of(node.inputs, is_real_constant))
        node.is_conversion = true;
    }
  }

  // What a device is reluctant to do is worth its time between nodes that it is eager for, and where it alone
  // is to run a whole model.
  void decide_on_slow_nodes() {
    const auto is_eager = [&](const Node& node) {
      return node.op != Op::kUdoCall && place(model_, node).is_firm;
    };
    takes_slow_nodes_ = std::ranges::any_of(model_.nodes, is_eager);
    const bool has_encodings =
        std::ranges::any_of(model_.values, [](const Value& value) { return value.encoding.has_value(); });
    if (takes_slow_nodes_ || has_encodings || runtimes_.size() > 1 ||
        !runtimes_[0].traits.needs_quantized_models)
      return;
    wants_quantizing_ = runtimes_.data();
    takes_slow_nodes_ = std::ranges::all_of(model_.nodes, [&](const Node& node) {
      return node.is_conversion ||
             (!users_.has(node) && runtimes_[0].backend->judge(model_, node).aptness != Verdict::kRefuses);
    });
  }

  Placement place(const Graph& graph, const Node& node) const {
    if (const auto arranged = users_.placements.find(node.id); arranged != users_.placements.end())
      return arranged->second;
    Placement placement;
    if (node.is_conversion) return placement;
    // Where two changes of layout between users' operators have cancelled, nothing is left to be slow.
    const bool may_be_slow = users_.changes_layout(node) ? operator_of(node).is_alias : takes_slow_nodes_;
    for (const Runtime& runtime : runtimes_) {
      // Such a node is asked about again, in float32.
      const bool is_widened = runtime.float_only && graph.output(node).holds_codes();
      const Verdict verdict = is_widened ? Verdict() : runtime.backend->judge(graph, node);
      if (verdict.aptness >= (may_be_slow ? Verdict::kReluctant : Verdict::kTakes)) {
        placement.runtime = &runtime;
        placement.is_firm = verdict.aptness == Verdict::kEager;
        break;
      }
      placement.refuse(runtime, verdict.objection);
    }
    return placement;
  }

  PlacedGraph lower_and_place() const {
    PlacedGraph placed{.graph = model_,
                       .converter = &runtimes_[0].host(),
                       .wants_quantizing = wants_quantizing_,
                       .lists_cpu = std::ranges::any_of(runtimes_, [](const Runtime& runtime) {
                         return runtime.traits.works_in_host_memory;
                       })};
    for (const Runtime& runtime : runtimes_) {
      if (placed.keeper == nullptr && runtime.traits.keeps_state) placed.keeper = runtime.backend.get();
    }
    lower_fixed_point(placed.graph, choices_);
    leave_layouts_to_devices(placed.graph);
    gather_edges(placed.graph);
    const std::vector<bool> is_found = find_found_places(placed.graph);
    for (Node& node : placed.graph.nodes) {
      Placement& placement = placed.placements.emplace_back(place(placed.graph, node));
      if (placement.runtime == nullptr && is_host_chore(placed.graph, node, is_found))
        node.is_conversion = true;
      const auto earlier = widened_.find(node.outputs[0]);
      if (earlier != widened_.end() && earlier->second.runtime == placement.runtime)
        placement = earlier->second;
    }
    move_islands_to_host(placed, runtimes_);
    return placed;
  }

  // The host does these for a runtime that cannot.
  bool is_host_chore(const Graph& graph, const Node& node, const std::vector<bool>& is_found) const {
    const bool works_on_places = is_found[node.outputs[0]] && node.op != Op::kTopIndices;
    return !udo::is_user_defined(node) &&
           (is_shape_arithmetic(graph, node) || works_on_places || users_.changes_layout(node));
  }

  // Where the caller passes a tensor to a layer on a device, that may change its layout too. The host then
  // need not touch it.
  void leave_layouts_to_devices(Graph& graph) const {
    const Uses uses(graph);
    for (Node& node : graph.nodes) {
      if (!node.is_conversion || !is_one_of(node.op, Op::kTranspose, Op::kReshape)) continue;
      int64_t layer = -1;
      if (std::ranges::count(graph.inputs, node.inputs[0], &Port::value) > 0) {
        if (!uses.readers(node.outputs[0]).empty()) layer = uses.readers(node.outputs[0])[0];
      } else if (std::ranges::count(graph.outputs, node.outputs[0], &Port::value) > 0) {
        layer = uses.producer(node.inputs[0]);
      }
      const Runtime* runtime = layer >= 0 ? place(graph, graph.nodes[layer]).runtime : nullptr;
      if (runtime == nullptr) continue;
      if (graph.output(node).holds_codes() ? !runtime->traits.reorders_codes
                                           : !reorders_floats(*runtime, graph, node, layer))
        continue;
      node.is_conversion = false;
      node.is_conversion = place(graph, node).runtime != runtime;
    }
  }

  // Not if another runtime's nodes lie between the change of layout and the layer, which would cost a call.
  bool reorders_floats(const Runtime& runtime, const Graph& graph, const Node& change, int64_t layer) const {
    if (!runtime.traits.reorders_floats || graph.output(change).type != Type::kFloat32) return false;
    const int64_t own = &change - graph.nodes.data();
    return std::all_of(
        graph.nodes.begin() + std::min(own, layer), graph.nodes.begin() + std::max(own, layer),
        [&](const Node& node) { return node.is_conversion || place(graph, node).runtime == &runtime; });
  }

  // Lowering keeps the numbers of values.
  WeightSources find_widened_weights(const Graph& lowered) const {
    std::map<ValueId, const Value*> by_output;
    for (const Node& node : model_.nodes) {
      if (node.op == Op::kConv && model_.input(node, 1).holds_codes())
        by_output[node.outputs[0]] = &model_.input(node, 1);
    }
    WeightSources sources;
    for (const Node& node : lowered.nodes) {
      const Tensor* floats = node.op == Op::kConv ? lowered.constant_input(node, 1) : nullptr;
      const auto source = by_output.find(node.outputs[0]);
      if (floats != nullptr && source != by_output.end()) sources[floats->bytes().data()] = source->second;
    }
    return sources;
  }

  // A backend that widens weights as it reads them gets their codes back. The plan then drops the floats.
  static void restore_codes(PlacedGraph& placed, const WeightSources& sources) {
    Graph& graph = placed.graph;
    std::set<ValueId> replaced;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      Node& node = graph.nodes[i];
      const Runtime* runtime = placed.placements[i].runtime;
      const Tensor* floats = node.op == Op::kConv ? graph.constant_input(node, 1) : nullptr;
      const auto source = floats != nullptr ? sources.find(floats->bytes().data()) : sources.end();
      if (runtime != nullptr && source != sources.end() &&
          runtime->backend->widens(graph, node, *source->second))
        replaced.insert(std::exchange(node.inputs[1], graph.add_value(*source->second)));
    }
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.inputs) replaced.erase(id);
    }
    for (const ValueId id : replaced) graph.values[id].constant.reset();
  }

  // A fixed-point node that has landed on a float-only runtime is to be lowered again, as float32. It keeps
  // the reason why it landed there. Says whether there is any new one.
  bool widen_for_float_runtimes(const PlacedGraph& placed) {
    const size_t known = choices_.float_nodes.size();
    for (size_t i = 0; i < placed.placements.size(); ++i) {
      const Node& node = placed.graph.nodes[i];
      const Runtime* runtime = placed.placements[i].runtime;
      if (runtime == nullptr || !runtime->float_only || !placed.graph.output(node).holds_codes()) continue;
      choices_.float_nodes.insert(node.outputs[0]);
      widened_[node.outputs[0]] = placed.placements[i];
    }
    return choices_.float_nodes.size() != known;
  }

  void split_large_images(PlacedGraph& placed) const {
    std::vector<BandLimits> limits;
    for (const Placement& placement : placed.placements) {
      const BackendTraits traits = placement.runtime != nullptr ? placement.runtime->traits : BackendTraits();
      limits.push_back({traits.band_bytes, traits.fast_band_bytes, traits.spilled_byte_cost});
    }
    std::optional<Ints> repeated = split_into_bands(placed.graph, limits);
    if (!repeated) return;
    placed.repeated_outputs = std::move(*repeated);
    placed.placements.clear();
    for (const Node& node : placed.graph.nodes) placed.placements.push_back(place(placed.graph, node));
    move_islands_to_host(placed, runtimes_);
  }

  Graph model_;
  LoweringChoices choices_;
  std::span<const Runtime> runtimes_;
  UserArrangement users_;
  bool takes_slow_nodes_ = false;
  const Runtime* wants_quantizing_ = nullptr;
  std::map<ValueId, Placement> widened_;  // By a node's first output.
};

}  // namespace

void Placement::refuse(const Runtime& refusing, std::string_view why) {
  reason += concat(reason.empty() ? "" : "; ", "not on ", refusing.name, ": ", why);
}

PlacedGraph PlacedGraph::make(Graph model, LoweringChoices choices, std::span<const Runtime> runtimes) {
  return Placer(std::move(model), std::move(choices), runtimes).run();
}

int64_t PlacedGraph::count_macs(size_t node) const {
  return staffa::count_macs(graph, graph.nodes[node], repeated_outputs.empty() ? 0 : repeated_outputs[node]);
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
  if (wants_quantizing != nullptr && refuses_own) {
    fail(Status::kUnsupported, "the model is not quantised, and ", wants_quantizing->name,
         " runs such layers only in fixed point. Quantise it first:\n",
         "  staffa quantize MODEL --calibration FOLDER_OF_SAMPLES -o quantized.stf");
  }
  fail(
      Status::kUnsupported, "no listed runtime takes these nodes:\n  ", join(refused, "\n  "),
      lists_cpu ? "" : "\nAllow a fallback by listing cpu too, as in --runtime dsp,cpu or --runtime gpu,cpu");
}

}  // namespace staffa
