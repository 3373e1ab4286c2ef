#include "quantize/uses.h"

#include <algorithm>

#include "base/patterns.h"

namespace staffa {

std::vector<int> count_data_uses(const Graph& graph) {
  const Uses index(graph);
  std::vector<int> uses(graph.values.size());
  for (ValueId id = 0; id < std::ssize(uses); ++id) uses[id] = static_cast<int>(index.count(id));
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kShape) --uses[node.inputs[0]];
  }
  return uses;
}

bool is_any_marked(std::span<const ValueId> ids, const std::vector<bool>& marks) {
  return std::ranges::any_of(ids, [&](ValueId id) { return id != kNoValue && marks[id]; });
}

bool is_layer(const Node& node) {
  return is_one_of(node.op, Op::kConv, Op::kConvTranspose, Op::kMatMul, Op::kEinsum, Op::kRecurrent,
                   Op::kAttention, Op::kGroupAttention);
}

std::vector<bool> find_downstream(const Graph& graph, std::vector<bool> marks) {
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kShape || !is_any_marked(node.inputs, marks)) continue;
    for (const ValueId id : node.outputs) marks[id] = true;
  }
  return marks;
}

ValueId insert_node_before(Graph& graph, ValueId id, Node node) {
  const int64_t producer = Uses(graph).producer(id);
  const ValueId before = graph.add_value({});
  if (producer >= 0) std::ranges::replace(graph.nodes[producer].outputs, id, before);
  for (Port& port : graph.inputs) port.value = port.value == id ? before : port.value;
  node.inputs = {before};
  node.outputs = {id};
  graph.nodes.insert(graph.nodes.begin() + producer + 1, std::move(node));
  return before;
}

std::string tensor_label(const Graph& graph, const Uses& uses, ValueId id) {
  const std::string& name = graph.values[id].name;
  return name.empty() && uses.producer(id) >= 0 ? graph.nodes[uses.producer(id)].name : name;
}

std::string weights_label(const Graph& graph, const Node& layer) {
  const std::string& name = graph.input(layer, 1).name;
  if (!name.empty()) return name;
  return (layer.name.empty() ? graph.output(layer).name : layer.name) +
         (layer.op == Op::kRecurrent ? ".recurrent_weight" : ".weight");
}

bool name_matches(const std::string& pattern, const std::string& name) {
  return name == pattern || (!name.empty() && fits_pattern(pattern, name));
}

}  // namespace staffa
