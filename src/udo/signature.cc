#include "udo/signature.h"

#include <algorithm>
#include <set>

namespace staffa::udo {
namespace {

void visit_signatures(const Graph& graph, const std::function<void(const Signature&)>& visit) {
  for (const Node& node : graph.nodes) {
    if (is_user_defined(node)) visit(Signature::of(node));
    for (const auto& subgraph : node.subgraphs) visit_signatures(*subgraph, visit);
  }
}

}  // namespace

void Signature::check(const Node& node) const {
  const auto check_operand = [&](const Operand& operand, const std::vector<ValueId>& own) {
    const auto exists = [](int64_t index, const std::vector<ValueId>& among) {
      return index == kNone || (index >= 0 && index < std::ssize(among) && among[index] != kNoValue);
    };
    require(exists(operand.index, own) && exists(operand.shape_input, node.inputs) &&
                exists(operand.sizes_output, node.outputs),
            "its signature names a tensor that the node lacks");
  };
  for (const Operand& input : inputs) check_operand(input, node.inputs);
  for (const Parameter& parameter : parameters) check_operand(parameter.source, node.inputs);
  std::vector<int> writers(node.outputs.size());
  for (const Operand& output : outputs) {
    check_operand(output, node.outputs);
    if (output.index != kNone) ++writers[output.index];
    if (output.index != kNone && output.sizes_output != kNone) ++writers[output.sizes_output];
  }
  require(std::ranges::count(writers, 1) == std::ssize(writers) &&
              std::ranges::count(inputs, kNone, &Operand::index) < std::ssize(inputs),
          "its signature does not fit its tensors");
}

void for_each_user_node(Graph& graph, const std::function<void(Node&)>& change) {
  for (Node& node : graph.nodes) {
    if (is_user_defined(node)) with_context([&] { return describe(node); }, [&] { change(node); });
    for (std::shared_ptr<const Graph>& shared : node.subgraphs) {
      Graph subgraph = *shared;
      for_each_user_node(subgraph, change);
      shared = std::make_shared<const Graph>(std::move(subgraph));
    }
  }
}

void forget_declared_shapes(Graph& graph) {
  for_each_user_node(graph, [](Node& node) {
    for (Operand& output : node.parameters.edit<Signature>().outputs)
      output.shape_input = output.is_declared ? kNone : output.shape_input;
  });
}

bool can_infer_shapes(const Graph& graph) {
  bool can = true;
  visit_signatures(graph, [&](const Signature& signature) {
    for (const Operand& output : signature.outputs) {
      can = can && (signature.loaded != nullptr || output.index == kNone || output.shape_input != kNone);
    }
  });
  return can;
}

std::vector<std::string> notes_on(const Graph& graph) {
  std::set<std::string> notes;
  visit_signatures(graph, [&](const Signature& signature) {
    if (signature.ignored.empty()) return;
    notes.insert(concat("the operator ", quote(signature.type), " is not given the model's ",
                        signature.ignored, ", which its config does not list"));
  });
  return {notes.begin(), notes.end()};
}

}  // namespace staffa::udo
