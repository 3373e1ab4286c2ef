// What the rule for one ONNX operator sees of its node, and how it emits core operators.
#pragma once

#include <set>

#include "formats/onnx/source_graph.h"

namespace staffa::onnx {

class NodeLowering {
 public:
  // `inputs` are the node's, in order. `unknown_types` holds the results of nodes that were refused.
  NodeLowering(const SourceNode& node, std::vector<ValueId> inputs, int64_t opset, Graph& graph,
               const std::set<ValueId>& unknown_types)
      : node_(node),
        inputs_(std::move(inputs)),
        opset_(opset),
        graph_(graph),
        unknown_types_(unknown_types) {}

  int64_t opset() const { return opset_; }
  const Attributes& attributes() const { return node_.attributes; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index] != kNoValue; }
  ValueId input(size_t index) const;
  const Tensor* constant(size_t index) const;

  // The result has the type of the first input.
  ValueId emit(const std::string& op, std::vector<ValueId> inputs, Attributes attributes = {});
  ValueId emit_constant(Tensor tensor) { return graph_.add_constant("", std::move(tensor)); }

  // These refuse the node unless its first input has such a type.
  void require_float() const;
  void require_arithmetic() const;

  template <typename... Pieces>
  [[noreturn]] void refuse(const Pieces&... reason) const {
    fail(Status::kUnsupported, reason...);
  }

 private:
  void require_type(bool supported) const;

  const SourceNode& node_;
  std::vector<ValueId> inputs_;
  int64_t opset_;
  Graph& graph_;
  const std::set<ValueId>& unknown_types_;
};

struct Rule {
  // Returns a new value: the node's first output.
  ValueId (*lower)(NodeLowering&);
  size_t most_inputs;
  // Any other attribute might change the result, so it is refused.
  std::set<std::string, std::less<>> attributes;
};

// Null when the default domain's `op_type` has no rule.
const Rule* find_rule(std::string_view op_type);

// The layer's name: the node's own, or that of its first output.
const std::string& layer_name(const SourceNode& node);

}  // namespace staffa::onnx
