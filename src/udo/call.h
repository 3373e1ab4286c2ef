// A node as one core's library is to get it: every type, layout, shape and parameter.
#pragma once

#include "ops/fixed_point.h"
#include "udo/numbers.h"
#include "udo/signature.h"

namespace staffa::udo {

struct Form {
  bool is_absent() const { return layout == SNPE_UDO_LAYOUT_NULL; }
  int64_t bytes() const { return byte_count(storage_of(type), shape); }
  std::vector<uint32_t> dimensions(Core core) const;

  DataType type = SNPE_UDO_DATATYPE_FLOAT_32;
  Layout layout = SNPE_UDO_LAYOUT_NULL;
  Shape shape = {0};  // In that layout.
  std::optional<Range> range;
  std::optional<Tensor> constant;  // In that type, with the model's order of axes.
  // The rest is for an input or output.
  int64_t index = kNone;  // These two are as in Operand.
  int64_t sizes_output = kNone;
  std::optional<Grid> grid;  // Set when codes stand for the model's real numbers.
  bool is_d32 = false;
};

struct Argument {
  std::string name;
  SnpeUdo_ParamType_t kind;
  Form form;
  std::string text;
};

// What a DSP library says that it wants for one tensor.
struct Wish {
  bool is_quantized = false;
  bool is_d32 = false;
};

struct Call {
  struct Choices {
    Core core = Core::kCpu;
    bool float_only = true;
    std::vector<Wish> wishes;  // For the inputs and then the outputs; or none.
  };

  // For a Udo node whose inputs have shapes. Fails where the core cannot be given a tensor.
  static Call of(const Graph& graph, const Node& node, const Choices& choices);
  // The same with only its parameters, and tensors that are all absent.
  static Call outline(const Graph& graph, const Node& node, Core core);

  // "operator 'Gain' of package 'Tools' on the CPU", for messages.
  std::string label() const;

  std::shared_ptr<const Package> package;
  Core core;
  std::string type;
  std::vector<Argument> parameters;
  std::vector<Form> inputs;
  std::vector<Form> outputs;
};

// Of UdoCall.
struct CallParameters : StatedForms {
  std::shared_ptr<const Call> call;
};

inline const std::shared_ptr<const Call>& call_of(const Node& node) {
  return node.parameters.as<CallParameters>().call;
}

// The largest shape of each of the operator's outputs, with the model's order of axes.
std::vector<Shape> output_shapes(const Graph& graph, const Node& node);

// The width of the codes that the DSP, or else the CPU, takes for each of a Udo node's tensors, where the
// config says so.
std::vector<std::pair<ValueId, int>> stated_widths(const Node& node);

// Fills memory with a tensor's zero. Some kernels leave parts of an output unwritten.
void clear(const Form& form, std::span<std::byte> memory);

// Fails unless an operator has left output `position` with as many elements as it may.
void check_used_size(const Form& output, size_t position, int64_t used_elements);

}  // namespace staffa::udo
