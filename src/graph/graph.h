// A network: nodes in the order in which they run, and the values that flow between them.
// Copying a graph is cheap, since constants share their bytes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "graph/attributes.h"
#include "graph/encoding.h"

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

namespace udo {
class Package;
struct Call;
}  // namespace udo

struct Node {
  std::string name;  // The source model's name for the layer.
  std::string op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  std::string source_op;  // The layer's type in the source model; empty for a node that a pass added.
  // Converts between the caller's form of a tensor and a backend's, makes a size, an index or a mask, or
  // puts an output together. At the model's edge it runs on the host, and is no fallback.
  bool is_conversion = false;
  // The branches of an If, or a Loop's body. They see only their own inputs.
  std::vector<std::shared_ptr<const Graph>> subgraphs;

  // Output elements that another node computes too, where two bands of an image overlap.
  int64_t repeated_outputs = 0;

  // For a user-defined operator: the loaded package that has it, and, once it is placed, how that is called.
  std::shared_ptr<const udo::Package> package;
  std::shared_ptr<const udo::Call> call;

  const std::string& shown_op() const { return source_op.empty() ? op : source_op; }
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

  // For each value, how many node inputs and graph outputs read it.
  std::vector<int> count_uses() const;
  // For each value, the index of the node that writes it, or -1.
  std::vector<int64_t> find_producers() const;
};

// Fails beyond kMaxNodes.
void check_node_count(int64_t count);

// "node 'conv1' (Conv)", for messages.
std::string describe(const Node& node);

// Fails unless every value is defined once, before its uses, and has a sound type and encoding.
void verify_structure(const Graph& graph);

}  // namespace staffa
