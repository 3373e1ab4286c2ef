#include "passes/cut_at.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/uses.h"
#include "passes/channel_factors.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// Adds an input with the tensor's true values, and gives the value that its readers take. That is another one
// where the quantiser has divided the tensor's channels by factors.
ValueId add_input_for(Graph& graph, const std::string& name, ValueId id, const Node& writer) {
  const Value old = graph.values[id];
  graph.values[id].name.clear();
  Floats factors = writer.channel_factors;
  const ValueId input = graph.add_value(
      {.name = name, .type = old.type, .encoding = factors.empty() ? old.encoding : std::nullopt});
  graph.inputs.push_back({.name = name, .value = input});
  if (factors.empty()) return input;
  for (float& factor : factors) factor = 1 / factor;
  const ValueId divided = graph.add_value({.encoding = old.encoding});
  graph.nodes.push_back(scale_channels_like(graph, writer, factors, input, divided));
  return divided;
}

}  // namespace

void cut_at(Graph& graph, const std::vector<std::string>& names) {
  if (!graph.states.empty()) fail(Status::kUnsupported, "a model that has states cannot be cut");
  std::map<std::string, ValueId> by_name;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) by_name.emplace(graph.values[id].name, id);
  for (const Port& port : graph.outputs) by_name.emplace(port.name, port.value);
  by_name.erase("");

  const Uses before(graph);
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::vector<ValueId> replacements(graph.values.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    if (found == by_name.end() || graph.values[found->second].constant) {
      fail(Status::kInvalidArgument, "the model computes no tensor ", quote(name),
           ". If conversion fused it away, open the source model again with that tensor among the outputs");
    }
    const ValueId id = found->second;
    if (before.producer(id) >= 0 && replacements[id] == id)
      replacements[id] = add_input_for(graph, name, id, nodes[before.producer(id)]);
  }
  for (Node& node : nodes) {
    for (ValueId& id : node.inputs) id = id == kNoValue ? id : replacements[id];
    graph.nodes.push_back(std::move(node));
  }
  for (Port& port : graph.outputs) port = {.name = port.name, .value = replacements[port.value]};
  prune(graph);
  const Uses uses(graph);
  std::erase_if(graph.inputs, [&](const Port& port) { return uses.count(port.value) == 0; });
  prune(graph);
}

}  // namespace staffa
