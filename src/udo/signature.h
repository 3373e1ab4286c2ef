// What a model keeps of a user-defined operator, as the parameters of a Udo node: how the node's tensors
// stand to the operator's, and what the config said of each. It names a package, but never a file.
#pragma once

#include <functional>

#include "graph/graph.h"
#include "udo/vocabulary.h"

namespace staffa::udo {

class Package;

constexpr int64_t kNone = -1;

// One of the operator's inputs or outputs.
struct Operand {
  int64_t index = kNone;  // Among the node's inputs, or its outputs. None for a tensor that is left out.
  Layout layout = SNPE_UDO_LAYOUT_NHWC;
  CoreTypes types;
  // The rest is for an output.
  int64_t shape_input = kNone;  // The node's input that holds its shape, where the model knows that.
  bool is_declared = false;     // That shape holds only for the inputs that the model declares.
  // Set when the operator may shrink it. The node's output is then flat, and this one holds its dimensions.
  int64_t sizes_output = kNone;
};

struct Parameter {
  std::string name;
  SnpeUdo_ParamType_t kind;
  Operand source;  // With an index, it is a static input.
  std::optional<Setting> value;
};

struct Signature {
  static const Signature& of(const Node& node) { return node.parameters.as<Signature>(); }
  // Fails unless it fits the node's tensors.
  void check(const Node& node) const;

  std::string package;
  std::string type;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Parameter> parameters;
  std::string ignored;                    // The source node's attributes that the config lacks, for a note.
  std::shared_ptr<const Package> loaded;  // Null until a library of that package is given.
};

// Of UdoResult.
struct ResultParameters {
  Layout layout = SNPE_UDO_LAYOUT_NHWC;
};

inline bool is_user_defined(const Node& node) { return node.op == Op::kUdo; }

// Calls `change` on each Udo node, in subgraphs too.
void for_each_user_node(Graph& graph, const std::function<void(Node&)>& change);

// For a model whose inputs no longer have the shapes that it declared.
void forget_declared_shapes(Graph& graph);
// Whether each Udo node has its output shapes from the model, or a package to ask.
bool can_infer_shapes(const Graph& graph);
// What the user should know of the Udo nodes.
std::vector<std::string> notes_on(const Graph& graph);

}  // namespace staffa::udo
