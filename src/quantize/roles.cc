#include "quantize/roles.h"

#include <utility>

#include "udo/signature.h"

namespace staffa {
namespace {

bool reads_any(std::span<const ValueId> inputs, const std::vector<bool>& holds) {
  return std::ranges::any_of(inputs, [&](ValueId id) { return id != kNoValue && holds[id]; });
}

bool multiplies(const Node& node) {
  return node.op == "Conv" || node.op == "ConvTranspose" || node.op == "MatMul" || node.op == "Einsum";
}

// For each value, whether a Softmax alone reads it, perhaps reshaped.
std::vector<bool> find_logits(const Graph& graph) {
  const std::vector<int> uses = count_data_uses(graph);
  std::vector<bool> is_logit(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == "Softmax" || (operator_of(*node).is_alias && is_logit[node->outputs[0]])) {
      is_logit[node->inputs[0]] = uses[node->inputs[0]] == 1;
    }
  }
  return is_logit;
}

// Where(scores, -infinity, condition) becomes scores + Where(0, -infinity, condition).
void write_masks_as_sums(Graph& graph) {
  const std::vector<bool> is_logit = find_logits(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (size_t side = 0; side < 2 && node.op == "Where" && is_logit[node.outputs[0]]; ++side) {
      const std::optional<Tensor> fill = graph.real_constant(node, side);
      if (!fill || fill->count() != 1 || !(fill->elements<float>()[0] <= kMaskedLevel) ||
          graph.input(node, 1 - side).constant)
        continue;
      Node mask = node;
      mask.inputs[1 - side] = graph.add_constant("", Tensor::from(Type::kFloat32, {}, Floats{0}));
      mask.outputs = {graph.add_value({})};
      node.source_op = node.shown_op();
      node.op = "Add";
      node.inputs = {node.inputs[1 - side], mask.outputs[0]};
      graph.nodes.push_back(std::move(mask));
    }
    graph.nodes.push_back(std::move(node));
  }
}

// Scores come from a product, and a mask does not.
std::vector<Masking> find_maskings(const Graph& graph) {
  const std::vector<bool> is_logit = find_logits(graph);
  std::vector<bool> is_product(graph.values.size());
  std::vector<Masking> maskings;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs)
      is_product[id] = multiplies(node) || (node.op != "Shape" && reads_any(data_inputs(node), is_product));
    if (node.op != "Add" || !is_logit[node.outputs[0]] ||
        is_product[node.inputs[0]] == is_product[node.inputs[1]])
      continue;
    const size_t side = is_product[node.inputs[0]] ? 1 : 0;
    const std::optional<Tensor> constant = graph.real_constant(node, side);
    if (constant && Range::of(constant->elements<float>()).low > kMaskedLevel) continue;
    maskings.push_back({node.inputs[1 - side], node.inputs[side], node.outputs[0]});
  }
  return maskings;
}

// The values that go into masks and nothing else.
std::vector<bool> find_mask_makers(const Graph& graph, const std::vector<Masking>& maskings) {
  std::vector<int> other_uses = count_data_uses(graph);
  std::vector<bool> makes_masks(graph.values.size());
  const auto count_off = [&](ValueId id) {
    if (id != kNoValue) makes_masks[id] = --other_uses[id] == 0;
  };
  for (const Masking& masking : maskings) count_off(masking.mask);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op != "Shape" &&
        std::ranges::all_of(node->outputs, [&](ValueId id) { return makes_masks[id]; })) {
      std::ranges::for_each(node->inputs, count_off);
    }
  }
  return makes_masks;
}

// The tensors that carry signal: what float32 inputs and tables of embeddings turn into. Sizes, positions and
// masks must stay exact, even where a model computes them in float32.
std::vector<bool> find_signal(const Graph& graph, const std::vector<bool>& makes_masks) {
  std::vector<bool> is_signal(graph.values.size());
  const auto may_be_signal = [&](ValueId id) {
    return (is_float(graph.values[id].type) || graph.values[id].type == Type::kUint8) && !makes_masks[id];
  };
  for (const Port& port : graph.inputs) is_signal[port.value] = may_be_signal(port.value);
  for (const Node& node : graph.nodes) {
    const Value& first = graph.input(node, 0);
    const bool looks_up = operator_of(node).only_selects && first.constant && first.shape.size() > 1;
    for (const ValueId id : node.outputs) {
      is_signal[id] = (looks_up || udo::is_user_defined(node) || reads_any(data_inputs(node), is_signal)) &&
                      may_be_signal(id);
    }
  }
  return is_signal;
}

// A layer is real work whatever it reads, so it never passes as a conversion.
void mark_host_nodes(Graph& graph, std::vector<bool> follows_signal) {
  for (Node& node : graph.nodes) {
    const bool follows = multiplies(node) || udo::is_user_defined(node) ||
                         reads_any(node.outputs, follows_signal) ||
                         (node.op != "Shape" && reads_any(node.inputs, follows_signal));
    for (const ValueId id : node.outputs) follows_signal[id] = follows;
    node.is_conversion = node.is_conversion || (!follows && node.subgraphs.empty());
  }
}

bool is_judged_by_inputs(const Node& node, ValueId output, const Roles& roles) {
  if (!roles.is_encoded[output]) return node.op != "Shape";
  // Confident samples hide the error in a Softmax's input, which a doubtful one will show.
  return node.op == "Softmax" && !roles.may_hold_masked(node.inputs[0]);
}

// The nodes that only put an output together, back to its last Concats, and the tensors that go into those.
struct Assembly {
  std::vector<size_t> nodes;
  Values branches;
};

class AssemblyFinder {
 public:
  explicit AssemblyFinder(const Graph& graph)
      : graph_(graph), uses_(count_data_uses(graph)), producers_(graph.find_producers()) {}

  Assembly operator()(ValueId id, int depth = 0) const {
    if (producers_[id] < 0 || uses_[id] != 1 || depth > kMaxNesting) return {{}, {id}};
    const Node& node = graph_.nodes[producers_[id]];
    const bool joins = node.op == "Concat";
    if (!joins && !operator_of(node).is_alias && node.op != "Transpose" && node.op != "Cast")
      return {{}, {id}};
    Assembly whole{{static_cast<size_t>(producers_[id])}, {}};
    for (const ValueId input : data_inputs(node)) {
      const Assembly part = (*this)(input, depth + 1);
      whole.nodes.insert(whole.nodes.end(), part.nodes.begin(), part.nodes.end());
      whole.branches.insert(whole.branches.end(), part.branches.begin(), part.branches.end());
    }
    return whole.branches.size() > 1 ? whole : Assembly{{}, {id}};
  }

 private:
  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<int64_t> producers_;
};

}  // namespace

std::vector<int> count_data_uses(const Graph& graph) {
  std::vector<int> uses = graph.count_uses();
  for (const Node& node : graph.nodes) {
    if (node.op == "Shape") --uses[node.inputs[0]];
  }
  return uses;
}

ValueId insert_node_before(Graph& graph, ValueId id, Node node) {
  const int64_t producer = graph.find_producers()[id];
  const ValueId before = graph.add_value({});
  if (producer >= 0) std::ranges::replace(graph.nodes[producer].outputs, id, before);
  for (Port& port : graph.inputs) port.value = port.value == id ? before : port.value;
  node.inputs = {before};
  node.outputs = {id};
  graph.nodes.insert(graph.nodes.begin() + producer + 1, std::move(node));
  return before;
}

Roles find_roles(Graph& graph, const std::set<std::string>& kept_in_float) {
  write_masks_as_sums(graph);
  Roles roles{.maskings = find_maskings(graph)};
  std::vector<bool>& encoded = roles.is_encoded = find_signal(graph, find_mask_makers(graph, roles.maskings));
  mark_host_nodes(graph, encoded);
  std::erase_if(roles.maskings, [&](const Masking& masking) {
    return !encoded[masking.scores] || encoded[masking.mask] ||
           graph.values[masking.sum].type != Type::kFloat32;
  });
  for (const Masking& masking : roles.maskings) encoded[masking.mask] = !graph.values[masking.mask].constant;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool becomes_index = node.op == "Cast" && graph.output(node).type == Type::kInt64;
      if (node.has_input(i) && (operator_of(node).is_size_input(i) || becomes_index))
        encoded[node.inputs[i]] = false;
    }
  }
  for (size_t id = 0; id < encoded.size(); ++id) {
    const Value& value = graph.values[id];
    encoded[id] = encoded[id] && value.type == Type::kFloat32 && !kept_in_float.contains(value.name);
  }
  std::erase_if(roles.maskings,
                [&](const Masking& masking) { return !encoded[masking.scores] || !encoded[masking.sum]; });
  return roles;
}

std::vector<Judged> find_judged(const Graph& graph, const Roles& roles) {
  const AssemblyFinder assembly_of(graph);
  const std::vector<int64_t> producers = graph.find_producers();
  std::vector<bool> is_seen(graph.values.size());
  std::vector<Judged> judged;
  for (const Port& port : graph.outputs) {
    const Values branches = assembly_of(port.value).branches;
    for (Values waiting(branches.rbegin(), branches.rend()); !waiting.empty();) {
      const ValueId id = waiting.back();
      waiting.pop_back();
      if (id == kNoValue || is_seen[id]) continue;
      is_seen[id] = true;
      if (roles.is_encoded[id]) judged.push_back({port.name, id});
      if (producers[id] >= 0 && is_judged_by_inputs(graph.nodes[producers[id]], id, roles)) {
        const Values& inputs = graph.nodes[producers[id]].inputs;
        waiting.insert(waiting.end(), inputs.rbegin(), inputs.rend());
      }
    }
  }
  return judged;
}

void separate_branches(Graph& graph, Roles& roles, const Extents& extents) {
  const AssemblyFinder assembly_of(graph);
  for (const Port& port : graph.outputs) {
    const Assembly assembly = assembly_of(port.value);
    Range whole;
    double narrowest = std::numeric_limits<double>::infinity();
    for (const ValueId id : assembly.branches) {
      if (!roles.is_encoded[id]) continue;
      whole.include(extents.at(id).range.with_zero());
      narrowest = std::min(narrowest, extents.at(id).range.with_zero().width());
    }
    const bool is_stated = std::ranges::any_of(
        assembly.nodes, [&](size_t node) { return graph.output(graph.nodes[node]).encoding.has_value(); });
    if (is_stated || !(2 * narrowest < whole.width())) continue;
    for (const size_t node : assembly.nodes) {
      graph.nodes[node].is_conversion = true;
      roles.is_encoded[graph.nodes[node].outputs[0]] = false;
    }
  }
}

}  // namespace staffa
