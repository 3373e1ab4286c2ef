#include "formats/onnx/user_defined.h"

#include <algorithm>

#include "udo/signature.h"

namespace staffa::onnx {
namespace {

using udo::Declaration;
using udo::kNone;
using udo::Operand;

// The declaration for each of the operator's positions. A repeated one, or else the last, takes the tensors
// that a node has over. Those that a node lacks at the end keep their places only if they are static or have
// a default: otherwise the package sees fewer tensors, and can refuse the node.
std::vector<Declaration> declarations_for(std::vector<Declaration> declared, size_t given) {
  if (declared.empty()) return std::vector<Declaration>(given);
  if (given > declared.size()) {
    const auto marked = std::ranges::find_if(declared, &Declaration::is_repeated);
    const auto repeated = marked != declared.end() ? marked : declared.end() - 1;
    require(!repeated->is_static, "it has ", given, " inputs, but the config lists ", declared.size());
    declared.insert(repeated, given - declared.size(), Declaration(*repeated));
  }
  while (declared.size() > given && !declared.back().is_static && !declared.back().fallback)
    declared.pop_back();
  return declared;
}

// Text stays as it is, and numbers become a tensor.
udo::Setting as_parameter(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) -> udo::Setting {
        if constexpr (std::is_same_v<T, int64_t>) {
          return Tensor::from(Type::kInt64, {}, Ints{value});
        } else if constexpr (std::is_same_v<T, float>) {
          return Tensor::from(Type::kFloat32, {}, Floats{value});
        } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Floats>) {
          return Tensor::from(std::is_same_v<T, Ints> ? Type::kInt64 : Type::kFloat32, {std::ssize(value)},
                              value);
        } else {
          return value;
        }
      },
      attribute);
}

// Without a config, each attribute is a parameter of its own kind.
std::vector<Declaration> parameters_like(const Attributes& attributes) {
  std::vector<Declaration> declared;
  for (const auto& [name, value] : attributes.entries()) {
    Declaration& parameter = declared.emplace_back(Declaration{name});
    if (std::holds_alternative<std::string>(value)) parameter.kind = SNPE_UDO_PARAMTYPE_STRING;
    if (std::holds_alternative<int64_t>(value) || std::holds_alternative<float>(value))
      parameter.kind = SNPE_UDO_PARAMTYPE_SCALAR;
  }
  return declared;
}

Type type_of_output(const Declaration& declared) {
  const udo::DataType stated = declared.types[udo::Core::kCpu];
  const bool is_index = stated == SNPE_UDO_DATATYPE_INT_32 || stated == SNPE_UDO_DATATYPE_UINT_32;
  return is_index ? udo::storage_of(stated) : Type::kFloat32;
}

class UserNodeWriter {
 public:
  UserNodeWriter(NodeLowering& n, const udo::Definition& definition)
      : n_(n), definition_(definition), signature_{definition.package, definition.type} {}

  Values write(const std::vector<KnownOutput>& known) && {
    add_inputs();
    add_parameters();
    add_outputs(known);
    const Values made = n_.emit_node({.op = Op::kUdo, .inputs = inputs_, .parameters = signature_}, types_);
    Values results;
    for (size_t i = 0; i < known.size(); ++i)
      results.push_back(result_of(signature_.outputs[i], made, known[i].type));
    return results;
  }

 private:
  int64_t add_input(ValueId id) {
    if (id == kNoValue) return kNone;
    inputs_.push_back(id);
    return std::ssize(inputs_) - 1;
  }

  ValueId default_of(const Declaration& declared) {
    const Tensor* fallback = declared.fallback ? &std::get<Tensor>(*declared.fallback) : nullptr;
    return fallback != nullptr && fallback->count() > 0 ? n_.constant(*fallback) : kNoValue;
  }

  void add_inputs() {
    const std::vector<Declaration> declared = declarations_for(definition_.inputs, n_.inputs().size());
    for (size_t i = 0; i < declared.size(); ++i) {
      const Operand operand{add_input(n_.has_input(i) ? n_.input(i) : default_of(declared[i])),
                            declared[i].layout, declared[i].types};
      if (declared[i].is_static) {
        static_inputs_[declared[i].name] = operand;
      } else {
        signature_.inputs.push_back(operand);
      }
    }
    if (std::ranges::count(signature_.inputs, kNone, &Operand::index) == std::ssize(signature_.inputs))
      n_.refuse("a user-defined operator needs an input that is not static");
  }

  void add_parameters() {
    Attributes::Map given = n_.attributes().entries();
    for (const Declaration& declared :
         definition_.is_configured ? definition_.parameters : parameters_like(n_.attributes())) {
      udo::Parameter& parameter = signature_.parameters.emplace_back(
          udo::Parameter{declared.name, declared.kind, {kNone, declared.layout, declared.types}});
      if (declared.is_static) {
        parameter.source = static_inputs_.at(declared.name);
        continue;
      }
      const auto entry = given.extract(declared.name);
      parameter.value = entry ? as_parameter(entry.mapped()) : declared.fallback;
      require(parameter.value.has_value(), "the attribute ", quote(declared.name),
              " is missing, and the config gives it no default_value");
      const bool wants_text = declared.kind == SNPE_UDO_PARAMTYPE_STRING;
      require(std::holds_alternative<std::string>(*parameter.value) == wants_text, "the attribute ",
              quote(declared.name), wants_text ? " must be text" : " must hold numbers",
              ", as the config says");
    }
    for (const auto& [name, value] : given)
      signature_.ignored += (signature_.ignored.empty() ? "" : ", ") + quote(name);
  }

  int64_t add_output(Type type) {
    types_.push_back(type == Type::kFloat16 ? Type::kFloat32 : type);
    return std::ssize(types_) - 1;
  }

  void add_outputs(const std::vector<KnownOutput>& known) {
    for (const Declaration& declared : declarations_for(definition_.outputs, known.size())) {
      const size_t position = signature_.outputs.size();
      Operand& output = signature_.outputs.emplace_back(Operand{kNone, declared.layout, declared.types});
      if (position >= known.size() || known[position].is_absent) continue;
      output.index = add_output(known[position].type.value_or(type_of_output(declared)));
      output.shape_input = add_input(known[position].shape);
      output.is_declared = known[position].is_declared;
      if (declared.is_resizable) output.sizes_output = add_output(Type::kInt32);
    }
  }

  ValueId result_of(const Operand& output, const Values& made, std::optional<Type> type) {
    if (output.index == kNone) return kNoValue;
    ValueId id = made[output.index];
    if (output.sizes_output != kNone) {
      id = n_.emit(Op::kUdoResult, {id, made[output.sizes_output]}, {{"layout", int64_t{output.layout}}});
      n_.mark_last_as_conversion();
    }
    return type ? n_.keep_float32(n_.cast(id, *type)) : id;
  }

  NodeLowering& n_;
  const udo::Definition& definition_;
  udo::Signature signature_;
  Values inputs_;
  std::vector<Type> types_;
  std::map<std::string, Operand> static_inputs_;
};

const SourcePort* declaration_of(const SourceGraph& graph, const std::string& name) {
  const SourcePort* found = nullptr;
  const auto consider = [&](const SourcePort& port) {
    if (port.name == name && (found == nullptr || !found->dimensions) && (port.type.item || port.dimensions))
      found = &port;
  };
  std::ranges::for_each(graph.inputs, consider);
  std::ranges::for_each(graph.outputs, consider);
  if (const auto declared = graph.declared.find(name); declared != graph.declared.end())
    consider(declared->second);
  return found;
}

}  // namespace

Values lower_user_defined(NodeLowering& n, const udo::Definition& definition,
                          const std::vector<KnownOutput>& known) {
  return UserNodeWriter(n, definition).write(known);
}

std::vector<KnownOutput> declared_outputs(NodeLowering& n, const SourceGraph& graph, const SourceNode& node,
                                          const std::function<ValueId(const std::string&)>& value_of) {
  std::vector<std::string> sources = node.inputs;
  for (const SourcePort& input : graph.inputs) sources.push_back(input.name);
  const auto size_of = [&](const Dimension& wanted) {
    if (wanted.size != Dimension::kUnknown) return n.ints({wanted.size});
    for (const std::string& name : sources) {
      const SourcePort* port = declaration_of(graph, name);
      if (wanted.name.empty() || port == nullptr || !port->dimensions || value_of(name) == kNoValue) continue;
      const auto same = std::ranges::find(*port->dimensions, wanted.name, &Dimension::name);
      if (same != port->dimensions->end())
        return n.reshape(n.size_of_axis(value_of(name), same - port->dimensions->begin()), {1});
    }
    return kNoValue;
  };
  std::vector<KnownOutput> known;
  for (const std::string& name : node.outputs) {
    KnownOutput& output = known.emplace_back(KnownOutput{name.empty()});
    const SourcePort* port = output.is_absent ? nullptr : declaration_of(graph, name);
    if (port != nullptr) output.type = port->type.item;
    if (port == nullptr || !port->dimensions) continue;
    Values sizes = {n.ints({})};
    std::ranges::transform(*port->dimensions, std::back_inserter(sizes), size_of);
    output.is_declared = std::ranges::count(sizes, kNoValue) == 0;
    if (output.is_declared) output.shape = n.concat(sizes, 0);
  }
  return known;
}

}  // namespace staffa::onnx
