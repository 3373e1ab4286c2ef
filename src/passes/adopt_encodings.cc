// Each 8- or 16-bit QuantizeLinear becomes a RoundToCodes whose output has the stated encoding, and a
// DequantizeLinear of those codes reads that output. Encodings then spread over the nodes that only select
// elements. Rounding commutes with selection, so none of this changes a result.
#include <algorithm>
#include <utility>

#include "ops/linear_quantization.h"
#include "passes/passes.h"

namespace staffa {
namespace {

std::optional<Encoding> activation_encoding(const Graph& graph, const Node& node, const Value& codes) {
  const std::optional<Encoding> encoding =
      with_context([&] { return describe(node); }, [&] { return stated_encoding(graph, node, codes); });
  return encoding && encoding->suits_activations() ? encoding : std::nullopt;
}

// A tensor of codes gets a twin: the float32 tensor that they stand for. Codes that nothing else needs are
// pruned.
class TwinMaker {
 public:
  explicit TwinMaker(Graph& graph) : graph_(graph), twins_(graph.values.size(), kNoValue) {}

  void add(Node node) {
    if (node.op == Op::kQuantizeLinear) round_before(node);
    if (node.op == Op::kDequantizeLinear) read_twin(node);
    if (operator_of(node).only_selects) repeat_on_twins(node);
    graph_.nodes.push_back(std::move(node));
  }

 private:
  ValueId add_twin(ValueId codes, const Encoding& encoding) {
    return twins_[codes] = graph_.add_value({.encoding = encoding});
  }

  void round_before(Node& node) {
    const std::optional<Encoding> encoding = activation_encoding(graph_, node, graph_.output(node));
    if (!encoding) return;
    const ValueId twin = add_twin(node.outputs[0], *encoding);
    graph_.nodes.push_back({.name = node.name,
                            .op = Op::kRoundToCodes,
                            .inputs = {std::exchange(node.inputs[0], twin)},
                            .outputs = {twin},
                            .parameters = rounding_to(*encoding),
                            .source_op = node.source_op});
  }

  void read_twin(Node& node) {
    const std::optional<Encoding> encoding = activation_encoding(graph_, node, graph_.input(node, 0));
    Value& output = graph_.values[node.outputs[0]];
    if (!encoding || output.type != Type::kFloat32) return;
    output.encoding = encoding;
    const ValueId twin = twins_[node.inputs[0]];
    if (twin == kNoValue || graph_.values[twin].encoding != encoding) return;
    graph_.values[twin].name = output.name;
    node.become(Op::kIdentity);
    node.inputs = {twin};
  }

  void repeat_on_twins(Node node) {
    std::optional<Encoding> encoding;
    for (ValueId& id : std::span(node.inputs).first(data_inputs(node).size())) {
      if (id == kNoValue || id >= std::ssize(twins_) || twins_[id] == kNoValue) return;
      id = twins_[id];
      if (encoding && encoding != graph_.values[id].encoding) return;
      encoding = graph_.values[id].encoding;
    }
    for (ValueId& id : node.outputs) id = add_twin(id, *encoding);
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  Values twins_;
};

// What is selected from rounded values needs no rounding again. Returns which values are rounded.
std::vector<bool> spread_forwards(Graph& graph) {
  std::vector<bool> rounded;
  rounded.reserve(graph.values.size());
  for (const Value& value : graph.values) {
    rounded.push_back(value.constant && value.encoding && value.encoding->suits_activations());
  }
  for (Node& node : graph.nodes) {
    const std::optional<Encoding>& output = graph.output(node).encoding;
    const auto is_rounded_to = [&](const std::optional<Encoding>& encoding) {
      return std::ranges::all_of(data_inputs(node), [&](ValueId id) {
        return id != kNoValue && rounded[id] && graph.values[id].encoding == encoding;
      });
    };
    if (node.op == Op::kRoundToCodes && is_rounded_to(output)) node.become(Op::kIdentity);
    if (node.op == Op::kRoundToCodes || node.op == Op::kDequantizeLinear) {
      rounded[node.outputs[0]] = output.has_value();
    }
    const std::optional<Encoding> input = graph.input(node, 0).encoding;
    if (!operator_of(node).only_selects || !is_rounded_to(input)) continue;
    for (const ValueId id : node.outputs) {
      if (!graph.values[id].encoding && graph.values[id].type == Type::kFloat32) {
        graph.values[id].encoding = input;
      }
      rounded[id] = graph.values[id].encoding == input;
    }
  }
  return rounded;
}

// The one encoding that all readers of a value will round it to, if there is one.
class Demand {
 public:
  void add(const std::optional<Encoding>& wanted) {
    if (!is_read_) encoding_ = wanted;
    if (encoding_ != wanted) encoding_.reset();
    is_read_ = true;
  }
  void add(const Demand& other) {
    if (other.is_read_) add(other.encoding_);
  }
  const std::optional<Encoding>& encoding() const { return encoding_; }

 private:
  bool is_read_ = false;
  std::optional<Encoding> encoding_;
};

// A value that is only ever rounded to one encoding may as well be written in it.
void spread_backwards(Graph& graph, const std::vector<bool>& rounded) {
  std::vector<Demand> demands(graph.values.size());
  for (const Port& port : graph.outputs) demands[port.value].add(std::nullopt);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == Op::kShape) continue;
    Demand passed_on;
    if (node->op == Op::kRoundToCodes) {
      passed_on.add(graph.output(*node).encoding);
    } else if (operator_of(*node).only_selects) {
      for (const ValueId id : node->outputs) passed_on.add(demands[id]);
    } else {
      passed_on.add(std::nullopt);
    }
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->has_input(i)) {
        demands[node->inputs[i]].add(i < data_inputs(*node).size() ? passed_on.encoding() : std::nullopt);
      }
    }
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (!rounded[id] && !value.constant && !value.encoding && value.type == Type::kFloat32) {
      value.encoding = demands[id].encoding();
    }
  }
}

}  // namespace

void adopt_encodings(Graph& graph) {
  const auto converts = [](const Node& node) {
    return node.op == Op::kQuantizeLinear || node.op == Op::kDequantizeLinear;
  };
  if (std::ranges::none_of(graph.nodes, converts)) return;
  TwinMaker twins(graph);
  for (Node& node : std::exchange(graph.nodes, {})) twins.add(std::move(node));
  prune(graph);
  spread_backwards(graph, spread_forwards(graph));
}

}  // namespace staffa
