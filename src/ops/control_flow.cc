#include "ops/control_flow.h"

#include "ops/families.h"

namespace staffa {
namespace {

std::vector<Type> types_of(const Graph& graph, std::span<const ValueId> ids) {
  std::vector<Type> types;
  for (const ValueId id : ids) {
    require(id != kNoValue, "an input is missing");
    types.push_back(graph.values[id].real_type());
  }
  return types;
}

std::vector<Type> types_of(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<Type> types;
  types.reserve(ports.size());
  for (const Port& port : ports) types.push_back(graph.values[port.value].real_type());
  return types;
}

}  // namespace

size_t first_capture(const Node& node) {
  return node.op == Op::kIf ? 1 : 2 + static_cast<size_t>(node.parameters.as<LoopParameters>().carried);
}

void check_subgraphs(const Graph& graph, const Node& node) {
  const size_t due = node.op == Op::kIf ? 2 : (node.op == Op::kLoop ? 1 : 0);
  require(node.subgraphs.size() == due, "it has ", node.subgraphs.size(), " subgraphs, not ", due);
  if (due == 0) return;
  std::vector<Type> inputs = types_of(graph, node.inputs);
  std::vector<Type> outputs = types_of(graph, node.outputs);
  if (node.op == Op::kIf) {
    require(inputs[0] == Type::kBool, "its condition must be bool, but is ", inputs[0]);
    inputs.erase(inputs.begin());
  } else {
    const auto carried = node.parameters.as<LoopParameters>().carried;
    require(carried >= 0 && carried <= std::ssize(inputs) - 2 && carried <= std::ssize(outputs) &&
                inputs[0] == Type::kInt64 && inputs[1] == Type::kBool &&
                std::equal(outputs.begin(), outputs.begin() + carried, inputs.begin() + 2),
            "its inputs ", inputs, " do not fit its outputs ", outputs);
    outputs.insert(outputs.begin(), Type::kBool);
  }
  for (const auto& subgraph : node.subgraphs) {
    require(
        types_of(*subgraph, subgraph->inputs) == inputs && types_of(*subgraph, subgraph->outputs) == outputs,
        "a subgraph must turn ", inputs, " into ", outputs, ", but turns ",
        types_of(*subgraph, subgraph->inputs), " into ", types_of(*subgraph, subgraph->outputs));
  }
}

std::vector<Operator> control_flow_operators() {
  return {{.op = Op::kIf,
           .data_inputs = Operator::kEveryInput,
           .size_inputs = inputs_at(0),
           .is_control_flow = true},
          {.op = Op::kLoop, .data_inputs = Operator::kEveryInput, .is_control_flow = true}};
}

}  // namespace staffa
