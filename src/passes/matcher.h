// Finds patterns of nodes: back from a value to what made it, and on along a chain of sole readers. The
// passes that recognise layers and the backends that fuse nodes all use it.
#pragma once

#include <cmath>

#include "graph/uses.h"

namespace staffa {

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : Matcher(graph, graph.nodes) {}
  // Chains stay within `nodes`, which are some of the graph's.
  Matcher(const Graph& graph, std::span<const Node> nodes)
      : graph_(graph), nodes_(nodes), uses_(graph), is_taken_(nodes.size()) {}

  const Graph& graph() const { return graph_; }
  const Uses& uses() const { return uses_; }
  bool covers(const Node& node) const { return &node >= nodes_.data() && index_of(node) < nodes_.size(); }
  size_t index_of(const Node& node) const { return &node - nodes_.data(); }

  // Null unless a node writes it in float32, and it is not rounded to codes.
  const Node* producer(ValueId id) const {
    if (id == kNoValue || uses_.producer(id) < 0) return nullptr;
    const Value& value = graph_.values[id];
    return value.type == Type::kFloat32 && !value.encoding ? &graph_.nodes[uses_.producer(id)] : nullptr;
  }

  // Null unless that node is `op`, with `inputs` inputs and no limits.
  const Node* producer(ValueId id, Op op, size_t inputs) const {
    const Node* node = producer(id);
    return node != nullptr && is(*node, op, inputs) ? node : nullptr;
  }

  static bool is(const Node& node, Op op, size_t inputs) {
    return node.op == op && node.inputs.size() == inputs && std::ranges::count(node.inputs, kNoValue) == 0 &&
           !node.limits;
  }

  // Null unless one of the nodes, and nothing else, reads the value, once.
  const Node* sole_reader(ValueId id) const {
    if (uses_.sole_reader(id) < 0) return nullptr;
    const Node& reader = graph_.nodes[uses_.sole_reader(id)];
    return covers(reader) ? &reader : nullptr;
  }

  // A node that one kernel has taken joins no other chain.
  void take(std::span<const Node* const> nodes) {
    for (const Node* node : nodes) is_taken_[index_of(*node)] = true;
  }
  bool is_taken(const Node& node) const { return is_taken_[index_of(node)]; }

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
  std::span<const Node> nodes_;
  Uses uses_;
  std::vector<bool> is_taken_;
};

// Nodes of which each but the last feeds only the next, so that one kernel can do them all.
class Chain {
 public:
  Chain(const Matcher& matcher, const Node& first) : matcher_(&matcher), nodes_{&first} {}

  const std::vector<const Node*>& nodes() const { return nodes_; }
  const Node& last() const { return *nodes_.back(); }
  const Value& result() const { return matcher_->graph().output(last()); }
  // Which of the last node's two inputs the chain does not feed.
  size_t other_input() const { return last().inputs[0] == nodes_[nodes_.size() - 2]->outputs[0] ? 1 : 0; }

  // Adds the next node, if there is one and `fits(node)`.
  bool extend_if(const auto& fits) {
    const Node* next = matcher_->sole_reader(last().outputs[0]);
    if (next == nullptr || matcher_->is_taken(*next) || !fits(*next)) return false;
    nodes_.push_back(next);
    return true;
  }

 private:
  const Matcher* matcher_;
  std::vector<const Node*> nodes_;
};

}  // namespace staffa
