// Looks back from a value at the nodes that made it. The passes that recognise patterns share it.
#pragma once

#include <cmath>

#include "ops/clamp.h"

namespace staffa {

class Matcher {
 public:
  explicit Matcher(const Graph& graph)
      : graph_(graph), producers_(graph.find_producers()), uses_(graph.count_uses()) {}

  // Null unless a node writes it in float32, and it is not rounded to codes.
  const Node* producer(ValueId id) const {
    if (id == kNoValue || producers_[id] < 0) return nullptr;
    const Value& value = graph_.values[id];
    return value.type == Type::kFloat32 && !value.encoding ? &graph_.nodes[producers_[id]] : nullptr;
  }

  // Null unless that node is `op`, with `inputs` inputs and no limits.
  const Node* producer(ValueId id, std::string_view op, size_t inputs) const {
    const Node* node = producer(id);
    return node != nullptr && is(*node, op, inputs) ? node : nullptr;
  }

  static bool is(const Node& node, std::string_view op, size_t inputs) {
    return node.op == op && node.inputs.size() == inputs && std::ranges::count(node.inputs, kNoValue) == 0 &&
           !Clamp::is_on(node);
  }

  bool has_one_use(ValueId id) const { return uses_[id] == 1; }

  // A float32 constant of shape [] or [1].
  std::optional<double> number(ValueId id) const {
    const std::optional<Tensor>& constant = graph_.values[id].constant;
    if (!constant || constant->type() != Type::kFloat32 || constant->count() != 1 ||
        constant->shape().size() > 1) {
      return std::nullopt;
    }
    return constant->elements<float>()[0];
  }

  // Within the few digits that exporters write, and well inside 80 dB.
  static bool is_near(double given, double due) { return std::abs(given - due) <= 2e-5 * std::abs(due); }

 private:
  const Graph& graph_;
  std::vector<int64_t> producers_;
  std::vector<int> uses_;
};

}  // namespace staffa
