#include <algorithm>
#include <utility>

#include "passes/fixed_point_rules.h"
#include "passes/passes.h"

namespace staffa {
namespace {

bool is_activation_encoding(const std::optional<Encoding>& encoding) {
  return encoding && encoding->per_tensor() && encoding->bits == 8 && !encoding->is_signed;
}

// Reads `source` and writes `lowered`. A value keeps its number, in the form that its producer gives it;
// its other form is added when a reader first needs it.
class Lowering {
 public:
  Lowering(const Graph& source, const LoweringChoices& choices)
      : source_(source), choices_(choices), other_forms_(source.values.size(), kNoValue) {
    lowered_.values = source.values;
    lowered_.inputs = source.inputs;
    lowered_.outputs = source.outputs;
  }

  Graph run() && {
    for (size_t i = 0; i < source_.inputs.size(); ++i) {
      define(source_.inputs[i].value, choices_.coded_inputs[i]);
    }
    for (const Node& node : source_.nodes) with_context([&] { return describe(node); }, [&] { add(node); });
    for (size_t i = 0; i < lowered_.outputs.size(); ++i) {
      lowered_.outputs[i].value = in_form(lowered_.outputs[i].value, choices_.coded_outputs[i]);
    }
    return std::move(lowered_);
  }

 private:
  void define(ValueId id, bool as_codes) {
    Value& value = lowered_.values[id];
    if (!as_codes) return value.encoding.reset();
    if (!is_activation_encoding(value.encoding)) {
      fail(Status::kUnsupported, "tensor ", quote(value.name), " has no unsigned 8-bit encoding");
    }
    value.type = Type::kUint8;
  }

  ValueId in_form(ValueId id, bool as_codes) {
    if (id == kNoValue || lowered_.values[id].holds_codes() == as_codes) return id;
    if (other_forms_[id] != kNoValue) return other_forms_[id];
    const Value& value = source_.values[id];
    if (value.constant) {
      return other_forms_[id] =
                 lowered_.add_constant(value.name, dequantize(*value.constant, encoding_of(value)));
    }
    const ValueId other = other_forms_[id] = lowered_.add_value(value);
    define(other, as_codes);
    lowered_.nodes.push_back({.name = value.name,
                              .op = as_codes ? "Quantize" : "Dequantize",
                              .inputs = {id},
                              .outputs = {other},
                              .is_conversion = true});
    return other;
  }

  ValueId requantized(ValueId codes, const Encoding& encoding, const std::string& reader) {
    const Value& value = lowered_.values[codes];
    if (value.encoding == encoding) return codes;
    Attributes table = requantization(encoding_of(value), encoding);
    const ValueId result = lowered_.add_value(
        {.name = value.name, .type = value.type, .shape = value.shape, .encoding = encoding});
    lowered_.nodes.push_back({.name = reader,
                              .op = "Lookup",
                              .inputs = {codes},
                              .outputs = {result},
                              .attributes = std::move(table)});
    return result;
  }

  bool can_be_fixed(const Node& node) const {
    const auto encoded = [&](ValueId id) { return is_activation_encoding(source_.values[id].encoding); };
    return !choices_.float_nodes.contains(node.outputs[0]) &&
           std::ranges::all_of(data_inputs(node), encoded) && std::ranges::all_of(node.outputs, encoded);
  }

  void add(const Node& source_node) {
    const std::optional<Node> fixed =
        can_be_fixed(source_node) ? fixed_point_form(source_, source_node) : std::nullopt;
    Node node = fixed.value_or(source_node);
    const size_t count = fixed ? data_inputs(node).size() : node.inputs.size();
    for (ValueId& id : std::span(node.inputs).first(count)) {
      id = in_form(id, fixed.has_value());
      if (fixed && operator_of(node).only_selects) {
        id = requantized(id, encoding_of(source_.output(node)), node.name);
      }
    }
    for (const ValueId id : node.outputs) define(id, fixed.has_value());
    lowered_.nodes.push_back(std::move(node));
  }

  const Graph& source_;
  const LoweringChoices& choices_;
  Graph lowered_;
  std::vector<ValueId> other_forms_;
};

}  // namespace

void lower_fixed_point(Graph& graph, const LoweringChoices& choices) {
  graph = Lowering(graph, choices).run();
}

}  // namespace staffa
