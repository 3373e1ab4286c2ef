#include "formats/onnx/lowering.h"

#include "formats/onnx/rules/rules.h"
#include "formats/onnx/tensor_reader.h"

namespace staffa::onnx {

NodeLowering::NodeLowering(Graph& graph, const Node& origin, Context context)
    : Emitter(graph, origin,
              [&graph](Node written) { return graph.nodes.emplace_back(std::move(written)).outputs; }),
      context_(std::move(context)) {}

ValueId NodeLowering::ints_from(std::string_view attribute, size_t index) {
  return attributes().has(attribute) ? ints(attributes().get<Ints>(attribute)) : optional_input(index);
}

Type NodeLowering::type_attribute(std::string_view name, std::optional<Type> fallback) const {
  if (fallback && int_attribute(name, 0) == 0) return *fallback;
  const OrRefusal<Type> type = element_type(attributes().get<int64_t>(name));
  if (!type.item) refuse("attribute ", quote(name), ": ", type.refusal);
  return *type.item;
}

Values NodeLowering::split_evenly(ValueId x, int64_t axis, size_t count) {
  return emit_node({.op = "Split", .inputs = {x}, .attributes = {{"axis", axis}}},
                   std::vector(count, type(x)));
}

ValueId NodeLowering::as_onnx(const std::string& op, Values inputs, Attributes attributes) {
  return as_onnx_many(op, std::move(inputs), std::move(attributes), 1)[0];
}

Values NodeLowering::as_onnx_many(const std::string& op, Values inputs, Attributes attributes,
                                  size_t output_count) {
  const Node origin{.name = node().name,
                    .op = op,
                    .inputs = std::move(inputs),
                    .attributes = std::move(attributes),
                    .source_op = node().shown_op()};
  NodeLowering inner(graph_, origin, {opset(), output_count});
  return find_rule(op)->lower(inner);
}

Values NodeLowering::with_inputs(Values inputs, const std::function<Values(NodeLowering&)>& rule) {
  Node origin = node();
  origin.inputs = std::move(inputs);
  NodeLowering inner(graph_, origin, context_);
  return rule(inner);
}

const Rule* find_rule(const std::string& qualified_name) {
  static const auto kRules = [] {
    std::map<std::string, Rule> rules;
    for (const auto list :
         {control_rules, elementwise_rules, layer_rules, microsoft_rules, normalization_rules, own_rules,
          quantized_rules, recurrent_rules, reduction_rules, selection_rules, tensor_rules}) {
      for (const Rule& rule : list()) {
        for (const std::string& name : split(rule.operators, ' ')) rules.emplace(name, rule);
      }
    }
    return rules;
  }();
  const auto rule = kRules.find(qualified_name);
  return rule != kRules.end() ? &rule->second : nullptr;
}

}  // namespace staffa::onnx
