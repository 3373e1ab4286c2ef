#include "quantize/state_links.h"

#include "ops/attention.h"
#include "quantize/groups.h"

namespace staffa {

std::vector<StateLink> find_state_links(const Graph& graph) {
  std::vector<StateLink> links;
  for (size_t i = 0; i < graph.states.size(); ++i) {
    if (!graph.states[i].has_output()) continue;
    links.push_back({graph.inputs[graph.input_of_state(i)].value,
                     graph.outputs[graph.output_of_state(i)].value, graph.states[i].input});
  }
  return links;
}

bool is_recurrent(const Graph& graph, const StateLink& link) {
  enum Tie : uint8_t { kNone, kMoved, kComputed };
  std::vector<Tie> ties(graph.values.size());
  ties[link.input] = kMoved;
  const auto tie_of = [&](const Node& node, size_t input) {
    return node.has_input(input) ? ties[node.inputs[input]] : kNone;
  };
  // The way back may lead through other states.
  for (bool has_spread = true; has_spread;) {
    for (const Node& node : graph.nodes) {
      Tie tie = kNone;
      for (size_t i = 0; i < node.inputs.size() && node.op != Op::kShape; ++i)
        tie = std::max(tie, tie_of(node, i));
      for (const ValueId id : node.outputs) ties[id] = tie == kNone || only_moves(node) ? tie : kComputed;
      const std::optional<size_t> past = first_past_input(node);
      for (size_t cache = 1; past && cache < std::min<size_t>(node.outputs.size(), 3); ++cache)
        ties[node.outputs[cache]] = std::max(tie_of(node, cache), tie_of(node, *past + cache - 1));
    }
    has_spread = false;
    for (const auto& [input, output, name] : find_state_links(graph)) {
      has_spread = has_spread || ties[output] > ties[input];
      ties[input] = std::max(ties[input], ties[output]);
    }
  }
  return ties[link.output] == kComputed;
}

}  // namespace staffa
