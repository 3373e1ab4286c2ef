// A graph in ONNX's vocabulary. The file reader and the public graph builder both make one.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/model_file.h"

namespace staffa::onnx {

// Something read from a file, or the reason why Staffa cannot use it. That is an error only if it is needed.
template <typename T>
struct OrRefusal {
  std::optional<T> item;
  std::string refusal;
};

struct SourceNode {
  std::string name;
  std::string op_type;
  std::string domain;
  std::vector<std::string> inputs;  // An empty name is an optional one left out.
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string refusal;  // Set when an attribute could not be read.
};

struct SourcePort {
  std::string name;
  OrRefusal<Type> type;
  std::optional<std::vector<Dimension>> dimensions;
};

struct SourceGraph {
  int64_t opset = 0;  // Of the default domain.
  std::vector<SourcePort> inputs;
  std::vector<SourcePort> outputs;
  std::map<std::string, OrRefusal<Tensor>> initializers;
  std::vector<SourceNode> nodes;
  Metadata metadata;
};

inline bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

}  // namespace staffa::onnx
