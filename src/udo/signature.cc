#include "udo/signature.h"

#include <algorithm>
#include <set>

namespace staffa::udo {
namespace {

// These rows are part of the .stf format.
Ints row_of(const Operand& operand) {
  const auto& types = operand.types.types;
  return {operand.index,       operand.layout,      types[0], types[1], types[2], operand.shape_input,
          operand.is_declared, operand.sizes_output};
}

Operand operand_in(const Node& node, const std::string& key, const std::vector<ValueId>& own) {
  const auto& row = node.attributes.get<Ints>(key);
  require(row.size() == 8, "the attribute ", quote(key), " is damaged");
  const auto place = [&](int64_t index, const std::vector<ValueId>& among) {
    require(index == kNone || (index >= 0 && index < std::ssize(among) && among[index] != kNoValue),
            "the attribute ", quote(key), " names a tensor that the node lacks");
    return index;
  };
  return {place(row[0], own),
          layout_numbered(row[1]),
          {{type_numbered(row[2]), type_numbered(row[3]), type_numbered(row[4])}},
          place(row[5], node.inputs),
          row[6] != 0,
          place(row[7], node.outputs)};
}

std::vector<Operand> operands_in(const Node& node, std::string_view list, const std::vector<ValueId>& own) {
  std::vector<Operand> operands;
  while (node.attributes.has(concat(list, operands.size())))
    operands.push_back(operand_in(node, concat(list, operands.size()), own));
  return operands;
}

Parameter parameter_in(const Node& node, const std::string& key, const Operand& source) {
  const auto kind = node.attributes.get<int64_t>(key + ".kind");
  require(kind >= SNPE_UDO_PARAMTYPE_SCALAR && kind <= SNPE_UDO_PARAMTYPE_TENSOR, "the attribute ",
          quote(key), " is damaged");
  Parameter parameter{node.attributes.get<std::string>(key + ".name"), static_cast<SnpeUdo_ParamType_t>(kind),
                      source};
  if (kind == SNPE_UDO_PARAMTYPE_STRING) {
    parameter.value = node.attributes.get<std::string>(key + ".value");
  } else if (kind == SNPE_UDO_PARAMTYPE_SCALAR || node.attributes.has(key + ".value")) {
    parameter.value = node.attributes.get<Tensor>(key + ".value");
  }
  return parameter;
}

void visit_signatures(const Graph& graph, const std::function<void(const Node&, const Signature&)>& visit) {
  for (const Node& node : graph.nodes) {
    if (is_user_defined(node)) visit(node, Signature::of(node));
    for (const auto& subgraph : node.subgraphs) visit_signatures(*subgraph, visit);
  }
}

}  // namespace

Signature Signature::of(const Node& node) {
  Signature signature{.package = node.attributes.get<std::string>("package"),
                      .type = node.attributes.get<std::string>("type"),
                      .inputs = operands_in(node, "input.", node.inputs),
                      .outputs = operands_in(node, "output.", node.outputs),
                      .ignored = node.attributes.get<std::string>("ignored", "")};
  for (const Operand& source : operands_in(node, "parameter.", node.inputs)) {
    signature.parameters.push_back(
        parameter_in(node, concat("parameter.", signature.parameters.size()), source));
  }
  std::vector<int> writers(node.outputs.size());
  for (const Operand& output : signature.outputs) {
    if (output.index != kNone) ++writers[output.index];
    if (output.index != kNone && output.sizes_output != kNone) ++writers[output.sizes_output];
  }
  require(std::ranges::count(writers, 1) == std::ssize(writers) &&
              std::ranges::count(signature.inputs, kNone, &Operand::index) < std::ssize(signature.inputs),
          "its attributes do not fit its tensors");
  return signature;
}

Attributes Signature::attributes() const {
  Attributes stored = {{"package", package}, {"type", type}, {"ignored", ignored}};
  for (size_t i = 0; i < inputs.size(); ++i) stored.set(concat("input.", i), row_of(inputs[i]));
  for (size_t i = 0; i < outputs.size(); ++i) stored.set(concat("output.", i), row_of(outputs[i]));
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    const std::string key = concat("parameter.", i);
    stored.set(key, row_of(parameter.source));
    stored.set(key + ".name", parameter.name);
    stored.set(key + ".kind", int64_t{parameter.kind});
    if (parameter.value) stored.set(key + ".value", *parameter.value);
  }
  return stored;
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
    Signature signature = Signature::of(node);
    for (Operand& output : signature.outputs)
      output.shape_input = output.is_declared ? kNone : output.shape_input;
    node.attributes = signature.attributes();
  });
}

bool can_infer_shapes(const Graph& graph) {
  bool can = true;
  visit_signatures(graph, [&](const Node& node, const Signature& signature) {
    for (const Operand& output : signature.outputs) {
      can = can && (node.package != nullptr || output.index == kNone || output.shape_input != kNone);
    }
  });
  return can;
}

std::vector<std::string> notes_on(const Graph& graph) {
  std::set<std::string> notes;
  visit_signatures(graph, [&](const Node&, const Signature& signature) {
    if (signature.ignored.empty()) return;
    notes.insert(concat("the operator ", quote(signature.type), " is not given the model's ",
                        signature.ignored, ", which its config does not list"));
  });
  return {notes.begin(), notes.end()};
}

}  // namespace staffa::udo
