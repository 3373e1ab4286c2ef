// A network: nodes in the order in which they run, and the values that flow between them.
// Copying a graph is cheap, since constants share their bytes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "graph/clamp.h"
#include "graph/encoding.h"
#include "graph/op.h"
#include "graph/parameters.h"
#include "graph/state.h"

namespace staffa {

using ValueId = int32_t;
constexpr ValueId kNoValue = -1;  // An optional input that was left out.

struct Value {
  std::string name;
  Type type = Type::kFloat32;
  // Known for constants; for the rest, once `specialize` has run.
  Shape shape;
  // A float32 value with an encoding is to be held in fixed point; an integer one with an encoding holds
  // codes. Only constants are stored as codes. Other values become codes when a plan is lowered.
  std::optional<Encoding> encoding;
  std::optional<Tensor> constant;

  int64_t bytes() const { return byte_count(type, shape); }
  bool holds_codes() const { return encoding && type != Type::kFloat32; }
  // The type that operators see: codes stand for float32.
  Type real_type() const { return encoding ? Type::kFloat32 : type; }
};

struct Graph;

// A planner numbers the nodes that it keeps side tables about. Passes keep a node's number.
using NodeId = int32_t;
constexpr NodeId kNoNode = -1;

struct Node {
  std::string name;  // The source model's name for the layer.
  Op op = Op::kIdentity;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Parameters parameters;
  std::optional<Clamp> limits;  // Of a Clip, or of an activation that was fused into the node.
  std::string source_op;        // The layer's type in the source model; empty for a node that a pass added.
  // Converts between the caller's form of a tensor and a backend's, makes a size, an index or a mask, or
  // puts an output together. At the model's edge it runs on the host, and is no fallback.
  bool is_conversion = false;
  // The branches of an If, or a Loop's body. They see only their own inputs.
  std::vector<std::shared_ptr<const Graph>> subgraphs;

  // `name` is that of the first of the layers that were fused into the node. This is the last one's, if it
  // differs.
  std::string last_layer;
  // The quantiser has divided the output's channels by these.
  Floats channel_factors;
  // It comes from a file of format 1, and keeps that format's tables and products.
  bool has_format1_arithmetic = false;
  // In fixed point it rescales as the DSP's matrix unit does, where that is accurate.
  bool has_short_rescale = false;
  NodeId id = kNoNode;

  void become(Op other, Parameters its_parameters = {}) {
    op = other;
    parameters = std::move(its_parameters);
  }
  Clamp clamp() const { return limits.value_or(Clamp()); }
  std::string shown_op() const { return source_op.empty() ? std::string(name_of(op)) : source_op; }
  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != kNoValue; }
};

struct Dimension {
  static constexpr int64_t kUnknown = -1;

  int64_t size = kUnknown;
  std::string name;  // Only a label: two dimensions of one name may differ.
};

// An input or output of the whole graph.
struct Port {
  std::string name;
  ValueId value = kNoValue;
  std::optional<std::vector<Dimension>> dimensions;  // Absent when not even the rank is known.
  std::optional<StatePart> state_part{};             // Only a session's own graph has these.

  // Sizes, with kUnknown among them. Empty when the rank is unknown.
  Shape sizes() const;
  bool is_fixed() const;
  bool accepts(std::span<const int64_t> shape) const;
  void fix(const Shape& shape);
  std::string describe_shape() const;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Their ports are the last inputs and the last outputs, in this order. A held state has no output.
  std::vector<State> states{};

  std::span<const Port> caller_inputs() const {
    return std::span(inputs).first(inputs.size() - states.size());
  }
  std::span<const Port> caller_outputs() const { return std::span(outputs).first(output_of_state(0)); }
  // The places of a state's ports among `inputs` and `outputs`.
  size_t input_of_state(size_t state) const { return caller_inputs().size() + state; }
  size_t output_of_state(size_t state) const;

  // These two invalidate references into `values`.
  ValueId add_value(Value value);
  ValueId add_constant(std::string name, Tensor tensor, std::optional<Encoding> encoding = {});

  // Fails when the node lacks that input.
  const Value& input(const Node& node, size_t index) const;
  const Value& output(const Node& node) const { return values[node.outputs[0]]; }

  // Null unless the node has that input and it is a constant.
  const Tensor* constant_input(const Node& node, size_t index) const;

  // The float32 elements of such a constant, widened if it holds codes. Nothing for other types.
  std::optional<Tensor> real_constant(const Node& node, size_t index) const;
};

// Fails beyond kMaxNodes.
void check_node_count(int64_t count);

// "node 'conv1' (Conv)", for messages.
std::string describe(const Node& node);

// Fails unless every value is defined once, before its uses, and has a sound type and encoding.
void verify_structure(const Graph& graph);

}  // namespace staffa
