// Lowers a node whose operator is a user's.
#pragma once

#include "formats/onnx/lowering.h"
#include "udo/config.h"

namespace staffa::onnx {

// What the model tells of one of the node's outputs.
struct KnownOutput {
  bool is_absent = false;
  std::optional<Type> type;
  ValueId shape = kNoValue;  // A list of sizes.
  bool is_declared = false;  // If not, the shape is that which ONNX's own operator would give.
};

// Gives a value for each output, or kNoValue for an absent one.
Values lower_user_defined(NodeLowering& n, const udo::Definition& definition,
                          const std::vector<KnownOutput>& known);

// What `graph` declares of a node's outputs. A named size is that of the node's input, or else the graph's,
// which has the same name. `value_of` gives kNoValue for a tensor that was not imported.
std::vector<KnownOutput> declared_outputs(NodeLowering& n, const SourceGraph& graph, const SourceNode& node,
                                          const std::function<ValueId(const std::string&)>& value_of);

}  // namespace staffa::onnx
