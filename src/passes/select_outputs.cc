#include <algorithm>
#include <map>
#include <utility>

#include "passes/passes.h"

namespace staffa {

namespace {

// The quantiser may have divided a tensor's channels by factors, which whoever asks for it does not expect.
void undo_equalization(Graph& graph) {
  const std::vector<int64_t> producers = graph.find_producers();
  for (Port& port : graph.outputs) {
    if (producers[port.value] < 0) continue;
    const Node producer = graph.nodes[producers[port.value]];
    const Floats factors = producer.attributes.get<Floats>("channel_factors", {});
    if (factors.empty()) continue;
    const bool channels_last = producer.op == "LayerNorm" || producer.attributes.flag("channels_last");
    const ValueId weights =
        graph.add_constant("", Tensor::from(Type::kFloat32, {std::ssize(factors), 1}, factors));
    const ValueId scaled = std::exchange(port.value, graph.add_value({.name = port.name}));
    graph.nodes.push_back(
        {.name = producer.name,
         .op = "Conv",
         .inputs = {scaled, weights},
         .outputs = {port.value},
         .attributes = {{"group", std::ssize(factors)}, {"channels_last", int64_t{channels_last}}},
         .is_conversion = true});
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

  graph.outputs.clear();
  for (const std::string& name : names) {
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
  prune(graph);
}

}  // namespace staffa
