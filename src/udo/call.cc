#include "udo/call.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/movement.h"
#include "udo/package.h"

namespace staffa::udo {
namespace {

// SNPE's configs also write UINT_8 for codes.
int bits_for_reals(DataType type) {
  if (type == SNPE_UDO_DATATYPE_UINT_8) return 8;
  return type == SNPE_UDO_DATATYPE_UINT_16 ? 16 : fixed_bits(type);
}

bool is_whole(DataType type) {
  return type != kUnstated && fixed_bits(type) == 0 && !is_float(storage_of(type));
}

DataType type_for_integers(const Value& value, DataType stated, Core core) {
  if (core != Core::kGpu) return stated == kUnstated ? nearest_type(value.type) : stated;
  if (stated == kUnstated || !is_float(storage_of(stated))) {
    fail(Status::kUnsupported, "tensor ", quote(value.name), " is ", value.type,
         ", and a GPU operator takes only halves");
  }
  return SNPE_UDO_DATATYPE_FLOAT_16;
}

DataType type_for_reals(const Value& value, DataType stated, const Call::Choices& choices, const Wish& wish) {
  if (choices.core == Core::kGpu) return SNPE_UDO_DATATYPE_FLOAT_16;
  if (wish.is_quantized && bits_for_reals(stated) == 0) return SNPE_UDO_DATATYPE_FIXED_8;
  // Calibration has no ranges to give yet.
  const bool lacks_codes = fixed_bits(stated) > 0 && (choices.float_only || !value.encoding);
  const bool is_float32 =
      stated == kUnstated || (choices.core == Core::kCpu && (is_whole(stated) || lacks_codes));
  return is_float32 ? SNPE_UDO_DATATYPE_FLOAT_32 : stated;
}

Form form_of(const Value& value, const Operand& operand, const Shape& shape, const Call::Choices& choices,
             const Wish& wish) {
  const bool is_real = is_float(value.real_type());
  const DataType stated = operand.types[choices.core];
  Form form{.type = is_real ? type_for_reals(value, stated, choices, wish)
                            : type_for_integers(value, stated, choices.core),
            .layout = operand.layout == SNPE_UDO_LAYOUT_NHWC && shape.size() == 5 ? SNPE_UDO_LAYOUT_NDHWC
                                                                                  : operand.layout,
            .shape = permuted(shape, axis_order(operand.layout, shape.size())),
            .index = operand.index,
            .sizes_output = operand.sizes_output,
            .is_d32 = wish.is_d32};
  const int bits = is_real ? bits_for_reals(form.type) : fixed_bits(form.type);
  if (value.constant && choices.core != Core::kGpu) {
    Numbers numbers = convert_constant(*value.constant, value.encoding, form.type, bits);
    form.constant = std::move(numbers.elements);
    form.range = numbers.range;
  } else if (bits > 0 && !is_real) {
    form.range = Grid{bits, 1, 0}.range();
  } else if (bits > 0) {
    if (!value.encoding || !value.encoding->suits_activations()) {
      fail(Status::kUnsupported, "it takes ", type_name(form.type), ", and tensor ", quote(value.name),
           " has no encoding; quantise the model first, with `staffa quantize`");
    }
    form.grid = Grid::spanning(*value.encoding, bits);
    form.range = form.grid->range();
  }
  return form;
}

Argument argument_of(const Graph& graph, const Node& node, const Parameter& parameter, Core core) {
  Argument argument{parameter.name, parameter.kind};
  if (parameter.kind == SNPE_UDO_PARAMTYPE_STRING) {
    argument.text = std::get<std::string>(*parameter.value);
    require(argument.text.size() < SNPE_UDO_MAX_STRING_SIZE && argument.text.find('\0') == std::string::npos,
            "it must be text of at most ", SNPE_UDO_MAX_STRING_SIZE - 1, " bytes, with no NUL");
    return argument;
  }
  Value value;
  if (parameter.source.index != kNone) {
    value = graph.input(node, parameter.source.index);
    require(value.constant.has_value(), "the config says that it is static, but the model computes it");
  } else if (parameter.value) {
    value.type = value.constant.emplace(std::get<Tensor>(*parameter.value)).type();
  } else {
    return argument;
  }
  const DataType stated = parameter.source.types[core];
  const DataType type = stated != kUnstated ? stated : nearest_type(value.real_type());
  const bool is_scalar = parameter.kind == SNPE_UDO_PARAMTYPE_SCALAR;
  require(!is_scalar || value.constant->count() == 1, "it must be one number, but has shape ",
          value.constant->shape());
  // A scalar has no range, so a fixed-point one holds its code.
  const int bits = is_scalar ? 0 : (is_float(value.real_type()) ? bits_for_reals(type) : fixed_bits(type));
  const Numbers numbers = convert_constant(*value.constant, value.encoding, type, bits);
  argument.form = {type, parameter.source.layout, numbers.elements.shape(), numbers.range, numbers.elements};
  return argument;
}

void add_inputs(Call& call, const Graph& graph, const Node& node, const Signature& signature,
                const Call::Choices& choices) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const Operand& operand = signature.inputs[i];
    if (operand.index == kNone) continue;
    const Value& value = graph.input(node, operand.index);
    call.inputs[i] =
        form_of(value, operand, value.shape, choices, choices.wishes.empty() ? Wish() : choices.wishes[i]);
  }
}

// Nothing where the package leaves the shapes to the model.
std::optional<std::vector<Shape>> ask_for_shapes(const Graph& graph, const Node& node,
                                                 const Signature& signature) {
  if (signature.loaded == nullptr || !signature.loaded->infers_shapes()) return std::nullopt;
  Call call = Call::outline(graph, node, Core::kCpu);
  add_inputs(call, graph, node, signature, {});
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const Operand& operand = signature.outputs[i];
    if (operand.index != kNone)
      call.outputs[i] = {nearest_type(graph.values[node.outputs[operand.index]].type), operand.layout, {}};
  }
  return signature.loaded->infer_shapes(call);
}

}  // namespace

// Kernels index the last dimension, and those on the DSP count on four.
std::vector<uint32_t> Form::dimensions(Core core) const {
  const size_t least = core == Core::kDsp && index != kNone ? 4 : 1;
  std::vector<uint32_t> sizes(least - std::min(least, shape.size()), 1);
  for (const int64_t size : shape) sizes.push_back(checked_cast<uint32_t>(size));
  return sizes;
}

Call Call::outline(const Graph& graph, const Node& node, Core core) {
  const Signature& signature = Signature::of(node);
  Call call{signature.loaded,
            core,
            signature.type,
            {},
            std::vector<Form>(signature.inputs.size()),
            std::vector<Form>(signature.outputs.size())};
  for (const Parameter& parameter : signature.parameters) {
    call.parameters.push_back(with_context([&] { return "parameter " + quote(parameter.name); },
                                           [&] { return argument_of(graph, node, parameter, core); }));
  }
  return call;
}

Call Call::of(const Graph& graph, const Node& node, const Choices& choices) {
  const Signature& signature = Signature::of(node);
  Call call = outline(graph, node, choices.core);
  add_inputs(call, graph, node, signature, choices);
  const std::vector<Shape> shapes = output_shapes(graph, node);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Operand& operand = signature.outputs[i];
    if (operand.index == kNone) continue;
    call.outputs[i] = form_of(graph.values[node.outputs[operand.index]], operand, shapes[i], choices,
                              choices.wishes.empty() ? Wish() : choices.wishes[call.inputs.size() + i]);
  }
  return call;
}

std::string Call::label() const {
  return concat("operator ", quote(type), " of package ", quote(package->name()), " on the ",
                core_name(core));
}

std::vector<Shape> output_shapes(const Graph& graph, const Node& node) {
  const Signature& signature = Signature::of(node);
  const std::optional<std::vector<Shape>> asked = ask_for_shapes(graph, node, signature);
  std::vector<Shape> shapes(signature.outputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Operand& output = signature.outputs[i];
    if (output.index == kNone) continue;
    if (asked) shapes[i] = permuted((*asked)[i], inverse_axis_order(output.layout, (*asked)[i].size()));
    if (output.shape_input != kNone) {
      const Shape stated = sizes_in(graph.input(node, output.shape_input));
      require(!asked || stated == shapes[i], "the model gives output ", i, " the shape ", stated,
              ", but the package ", quote(signature.package), " gives it ", shapes[i]);
      shapes[i] = stated;
    } else if (!asked) {
      if (signature.loaded == nullptr) {
        fail(Status::kUnsupported, "the model does not give the shape of output ", i,
             "; name the registration library of the package ", quote(signature.package), " with --udo");
      }
      fail(Status::kUnsupported, "the shape of output ", i,
           " is not known. Declare it in the model, with sizes that are numbers or are named after an "
           "input's; or have the package export StaffaUdo_inferShapes");
    }
  }
  return shapes;
}

std::vector<std::pair<ValueId, int>> stated_widths(const Node& node) {
  const Signature& signature = Signature::of(node);
  std::vector<std::pair<ValueId, int>> widths;
  for (const auto& [operands, ids] :
       {std::pair(&signature.inputs, &node.inputs), {&signature.outputs, &node.outputs}}) {
    for (const Operand& operand : *operands) {
      const int on_dsp = bits_for_reals(operand.types[Core::kDsp]);
      const int bits = on_dsp > 0 ? on_dsp : fixed_bits(operand.types[Core::kCpu]);
      if (operand.index != kNone && bits > 0) widths.emplace_back((*ids)[operand.index], bits);
    }
  }
  return widths;
}

void clear(const Form& form, std::span<std::byte> memory) {
  const int64_t zero = form.range ? Grid::of(*form.range, bits_for_reals(form.type)).zero_point : 0;
  if (zero == 0) return std::fill(memory.begin(), memory.end(), std::byte{0});
  visit_arithmetic(storage_of(form.type), [&]<typename Code>(Code) {
    std::fill_n(reinterpret_cast<Code*>(memory.data()), memory.size() / sizeof(Code),
                static_cast<Code>(zero));
  });
}

void check_used_size(const Form& output, size_t position, int64_t used_elements) {
  const int64_t room = element_count(output.shape);
  if (used_elements == room || (used_elements < room && output.sizes_output != kNone)) return;
  fail(Status::kInvalidModel, "it gives output ", position, " ", used_elements, " elements, but the shape ",
       output.shape, " has ", room,
       used_elements < room ? R"(. If it is meant to shrink, mark it "resizable": true in the config)" : "");
}

}  // namespace staffa::udo
