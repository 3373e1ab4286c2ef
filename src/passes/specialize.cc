// One walk over the nodes serves both `fold_constants` and `specialize`: the first knows only the constants'
// shapes, and the second the inputs' too.
#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/emitter.h"

#include "passes/evaluate.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// Whether the node needs more than its inputs' shapes.
bool needs_data(const Graph& graph, const Node& node) {
  const Operator& op = operator_of(node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (op.is_size_input(i) && node.has_input(i) && graph.constant_input(node, i) == nullptr) return true;
  }
  return op.is_control_flow;
}

bool reads_any(const Node& node, const auto& holds) {
  return std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && holds(id); });
}

class Specializer {
 public:
  Specializer(Graph& graph, bool knows_input_shapes, Claims claims = nullptr)
      : graph_(graph), knows_input_shapes_(knows_input_shapes), claims_(std::move(claims)) {
    track_new_values();
    for (const Port& port : graph.inputs) unsized_[port.value] = !knows_input_shapes;
  }

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) add_with_context(std::move(node));
    for (Port& port : graph_.outputs) port.value = replacements_[port.value];
    prune(graph_);
  }

 private:
  void track_new_values() {
    const size_t known = replacements_.size();
    replacements_.resize(graph_.values.size());
    std::iota(replacements_.begin() + static_cast<int64_t>(known), replacements_.end(),
              static_cast<ValueId>(known));
    unsized_.resize(graph_.values.size());
  }

  void add_with_context(Node node) {
    const Node label{.name = node.name, .source_op = node.shown_op()};
    with_context([&] { return describe(label); }, [&] { add(std::move(node)); });
  }

  // Returns the values that now hold the node's outputs.
  Values add(Node node) {
    track_new_values();
    for (ValueId& id : node.inputs) id = id == kNoValue ? id : replacements_[id];
    Values outputs = node.outputs;
    const auto first_new = static_cast<ValueId>(graph_.values.size());
    const Values results = rewrite(node);
    if (results.empty()) {
      keep(std::move(node));
      return outputs;
    }
    require(results.size() == outputs.size(), "it gives ", results.size(), " outputs, not ", outputs.size());
    track_new_values();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = replace(node, outputs[i], results[i], first_new);
    return outputs;
  }

  bool can_fold(const Node& node) const {
    return !operator_of(node).is_random &&
           !reads_any(node, [&](ValueId id) { return !graph_.values[id].constant; }) &&
           std::ranges::none_of(node.outputs,
                                [&](ValueId id) { return graph_.values[id].encoding.has_value(); });
  }

  bool must_wait(const Node& node) const {
    return needs_data(graph_, node) || reads_any(node, [&](ValueId id) { return unsized_[id]; }) ||
           !(knows_input_shapes_ || can_fold(node));
  }

  // The values that stand in for the node's outputs; none when the node stays.
  Values rewrite(const Node& node) {
    if (node.op == Op::kIf && graph_.constant_input(node, 0) != nullptr) return inline_branch(node);
    const auto expand = operator_of(node).expand;
    if (expand == nullptr || must_wait(node)) return {};
    if (claims_ != nullptr && !can_fold(node) && claims_(graph_, node)) return {};
    Emitter emitter(graph_, node, [&](Node written) {
      written.has_format1_arithmetic = node.has_format1_arithmetic;
      written.has_short_rescale = node.has_short_rescale;
      return add(std::move(written));
    });
    return expand(emitter);
  }

  void keep(Node node) {
    check_node_count(++kept_);
    if (must_wait(node)) {
      for (const ValueId id : node.outputs) unsized_[id] = true;
    } else {
      infer_node(graph_, node);
      if (can_fold(node)) return evaluate(graph_, node);
      inherit_encoding(node);
    }
    graph_.nodes.push_back(std::move(node));
  }

  // What is only selected from codes can stay codes.
  void inherit_encoding(const Node& node) {
    const std::optional<Encoding>& first = graph_.input(node, 0).encoding;
    std::optional<Encoding>& output = graph_.values[node.outputs[0]].encoding;
    if (!operator_of(node).only_selects || output || !first || !first->suits_activations()) return;
    if (std::ranges::all_of(data_inputs(node),
                            [&](ValueId id) { return graph_.values[id].encoding == first; })) {
      output = first;
    }
  }

  ValueId replace(const Node& node, ValueId output, ValueId result, ValueId first_new) {
    const Value& wanted = graph_.values[output];
    Value& made = graph_.values[result];
    require_same_type(wanted, made);
    if (result >= first_new) {
      made.name = wanted.name;
      if (!made.encoding && !made.constant) made.encoding = wanted.encoding;
    }
    if (!wanted.encoding || made.encoding == wanted.encoding) return replacements_[output] = result;
    keep({.name = node.name,
          .op = Op::kIdentity,
          .inputs = {result},
          .outputs = {output},
          .source_op = node.shown_op(),
          .is_conversion = node.is_conversion,
          .has_format1_arithmetic = node.has_format1_arithmetic});
    return output;
  }

  Values inline_branch(const Node& node) {
    const Tensor& condition = *graph_.constant_input(node, 0);
    require(condition.count() == 1, "its condition has shape ", condition.shape());
    const Graph& branch = *node.subgraphs[condition.bytes()[0] != std::byte{0} ? 0 : 1];
    const auto offset = static_cast<ValueId>(graph_.values.size());
    for (const Value& value : branch.values) graph_.add_value(value);
    track_new_values();
    for (size_t i = 0; i < branch.inputs.size(); ++i) {
      replacements_[offset + branch.inputs[i].value] = node.inputs[i + 1];
    }
    for (Node inner : branch.nodes) {
      for (ValueId& id : inner.inputs) id = id == kNoValue ? id : id + offset;
      for (ValueId& id : inner.outputs) id += offset;
      add_with_context(std::move(inner));
    }
    Values results;
    for (const Port& port : branch.outputs) results.push_back(replacements_[offset + port.value]);
    return results;
  }

  Graph& graph_;
  bool knows_input_shapes_;
  Claims claims_;
  int64_t kept_ = 0;
  Values replacements_;
  std::vector<bool> unsized_;
};

}  // namespace

void fold_constants(Graph& graph) { Specializer(graph, false).run(); }

void specialize(Graph& graph, const Claims& claims) {
  for (const Port& port : graph.inputs) graph.values[port.value].bytes();
  Specializer(graph, true, claims).run();
}

std::vector<bool> find_unsized(const Graph& graph) {
  std::vector<bool> unsized(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool waits = needs_data(graph, node) || reads_any(node, [&](ValueId id) { return unsized[id]; });
    for (const ValueId id : node.outputs) unsized[id] = waits;
  }
  return unsized;
}

}  // namespace staffa
