#include "quantize/first_precisions.h"

#include "passes/recurrent_rules.h"
#include "quantize/state_links.h"
#include "udo/signature.h"

namespace staffa {
namespace {

std::vector<Part> parts_matching(const Candidate& candidate, const std::string& pattern) {
  const Graph& graph = candidate.graph();
  const Activations& activations = candidate.activations();
  const std::set<Part> open(candidate.groups().begin(), candidate.groups().end());
  std::vector<Part> parts;
  const auto offer = [&](ValueId id, const std::string& name) {
    if (activations.has(id) && open.contains(Part::group(activations.leader(id))) &&
        name_matches(pattern, name))
      parts.push_back(Part::group(activations.leader(id)));
  };
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) offer(id, candidate.label(Part::group(id)));
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) offer(port.value, port.name);
  }
  for (size_t i = 0; i < graph.states.size(); ++i)
    offer(graph.inputs[graph.caller_inputs().size() + i].value, graph.states[i].output);
  if (!parts.empty()) return parts;
  std::ranges::copy_if(candidate.layers(), std::back_inserter(parts),
                       [&](Part layer) { return name_matches(pattern, candidate.label(layer)); });
  return parts;
}

// A batch norm on its own is a Conv too, with one weight for each channel.
bool is_heavy(const Graph& graph, const Node& node) {
  const Tensor* weights = node.op == Op::kConv ? graph.constant_input(node, 1) : nullptr;
  if (weights != nullptr) return weights->count() > weights->shape()[0];
  return is_layer(node) || udo::is_user_defined(node);
}

}  // namespace

std::vector<Setting> stated_precisions(const Candidate& candidate, const ByPattern<int>& patterns) {
  std::vector<Setting> settings;
  for (const auto& [pattern, bits] : patterns) {
    const std::vector<Part> parts = parts_matching(candidate, pattern);
    if (parts.empty()) {
      fail(Status::kInvalidArgument, "the precision for ", quote(pattern),
           " matches no tensor that the quantiser gives an encoding. A tensor inside a fused layer has none: "
           "name "
           "the layer's output, as `staffa info --runtime cpu --json` shows it");
    }
    const Precision wide = bits == 16 ? Precision::k16 : Precision::kFloat;
    std::ranges::copy(all_at(parts, bits == 8 ? Precision::k8 : wide), std::back_inserter(settings));
  }
  return settings;
}

std::vector<Part> find_tail(const Candidate& candidate) {
  const Graph& graph = candidate.graph();
  const Activations& activations = candidate.activations();
  std::vector<bool> reaches_layer(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == Op::kShape || !(is_heavy(graph, *node) || is_any_marked(node->outputs, reaches_layer)))
      continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) reaches_layer[id] = true;
    }
  }
  std::set<ValueId> inner;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (reaches_layer[id] && activations.has(id)) inner.insert(activations.leader(id));
  }
  for (const Port& port : graph.outputs) {
    if (activations.has(port.value)) inner.erase(activations.leader(port.value));
  }
  // A caller may have an input in bytes.
  for (const Port& port : graph.inputs) {
    if (activations.has(port.value)) inner.insert(activations.leader(port.value));
  }
  // A user's kernel need not have a 16-bit form.
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (udo::is_user_defined(node) && activations.has(id)) inner.insert(activations.leader(id));
    }
  }
  std::vector<Part> tail = candidate.groups();
  std::erase_if(tail, [&](Part group) { return inner.contains(group.index); });
  return tail;
}

std::vector<Part> find_parts_of_light_stream(const Candidate& candidate) {
  constexpr double kMostPackets = 15000;
  // With 16 bits, more would not stay in the DSP's second-level cache.
  constexpr int64_t kMostWeights = 400'000;
  const Graph& graph = candidate.graph();
  if (graph.states.empty() || std::ranges::count(graph.states, StateKind::kGrowing, &State::kind) > 0 ||
      candidate.estimate().narrow_packets() > kMostPackets)
    return {};
  int64_t weights = 0;
  for (const Part layer : candidate.layers())
    weights += element_count(graph.input(graph.nodes[layer.index], 1).shape);
  std::vector<Part> parts = candidate.groups();
  if (weights <= kMostWeights) std::ranges::copy(candidate.layers(), std::back_inserter(parts));
  return parts;
}

std::vector<Part> find_recurrent_groups(const Candidate& candidate) {
  const Graph& graph = candidate.graph();
  std::set<ValueId> leaders;
  const auto add = [&](ValueId id) {
    if (candidate.activations().has(id)) leaders.insert(candidate.activations().leader(id));
  };
  for (const StateLink& link : find_state_links(graph)) {
    if (is_recurrent(graph, link)) add(link.input);
  }
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kRecurrent) continue;
    std::ranges::for_each(node.inputs, add);
    std::ranges::for_each(std::span(node.outputs).subspan(1), add);
  }
  std::vector<Part> groups = candidate.groups();
  std::erase_if(groups, [&](Part group) { return !leaders.contains(group.index); });
  return groups;
}

std::map<Part, std::string> find_float_layers(const Candidate& candidate) {
  const Graph& graph = candidate.graph();
  std::map<Part, std::string> layers;
  for (const Part layer : candidate.layers()) {
    const Node& node = graph.nodes[layer.index];
    if (node.op != Op::kRecurrent) continue;
    if (const std::optional<std::string> reason = why_recurrence_needs_floats(graph, node))
      layers[layer] = *reason;
  }
  return layers;
}

}  // namespace staffa
