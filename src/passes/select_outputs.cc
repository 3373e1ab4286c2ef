#include <algorithm>
#include <map>
#include <utility>

#include "graph/uses.h"
#include "passes/channel_factors.h"
#include "passes/passes.h"

namespace staffa {

namespace {

void undo_equalization(Graph& graph) {
  const Uses uses(graph);
  for (Port& port : graph.outputs) {
    if (uses.producer(port.value) < 0) continue;
    const Node producer = graph.nodes[uses.producer(port.value)];
    if (producer.channel_factors.empty()) continue;
    const ValueId scaled = std::exchange(port.value, graph.add_value({.name = port.name}));
    graph.nodes.push_back(scale_channels_like(graph, producer, producer.channel_factors, scaled, port.value));
  }
}

}  // namespace

bool has_tensor(const Graph& graph, const std::string& name) {
  return !name.empty() && (std::ranges::count(graph.outputs, name, &Port::name) > 0 ||
                           std::ranges::count(graph.values, name, &Value::name) > 0);
}

void select_outputs(Graph& graph, const std::vector<std::string>& names) {
  std::map<std::string, Port> choices;
  for (const auto* ports : {&graph.outputs, &graph.inputs}) {
    for (const Port& port : *ports) choices.emplace(port.name, port);
  }
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const std::string& name = graph.values[id].name;
    if (!name.empty()) choices.emplace(name, Port{.name = name, .value = id});
  }

  const std::vector<Port> of_states(graph.outputs.begin() + std::ssize(graph.caller_outputs()),
                                    graph.outputs.end());
  graph.outputs.clear();
  for (const std::string& name : names) {
    if (std::ranges::count(of_states, name, &Port::name) > 0) continue;
    auto choice = choices.extract(name);
    if (choice.empty() && std::ranges::count(graph.outputs, name, &Port::name) > 0) {
      fail(Status::kInvalidArgument, "the output ", quote(name), " is asked for twice");
    }
    if (choice.empty()) {
      fail(Status::kInvalidArgument, "the model has no tensor ", quote(name),
           ". If conversion fused it away, convert the source model again with that tensor among --outputs");
    }
    graph.outputs.push_back(std::move(choice.mapped()));
  }
  undo_equalization(graph);
  graph.outputs.insert(graph.outputs.end(), of_states.begin(), of_states.end());
  prune(graph);
}

}  // namespace staffa
