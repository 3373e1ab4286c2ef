#include "quantize/masks.h"

#include <utility>

#include "quantize/uses.h"

namespace staffa {
namespace {

std::optional<float> number_at(const Graph& graph, const Node& node, size_t index) {
  const std::optional<Tensor> constant = graph.real_constant(node, index);
  return constant && constant->count() == 1 ? std::optional(constant->elements<float>()[0]) : std::nullopt;
}

bool is_fill(const Graph& graph, const Node& node, size_t index) {
  return number_at(graph, node, index).value_or(0) <= kMaskedLevel;
}

// The factor by which a node multiplies the masked values of that input, or 0 if they do not stay masked.
float mask_gain(const Graph& graph, const Node& node, size_t input) {
  if (!node.has_input(input) || input > 1) return 0;
  if (node.op == Op::kAdd) return 1;
  if (node.op == Op::kMax || node.op == Op::kWhere) return is_fill(graph, node, 1 - input) ? 1 : 0;
  if (node.op == Op::kMul || (node.op == Op::kDiv && input == 0)) {
    const float number = number_at(graph, node, 1 - input).value_or(0);
    if (!(number > 0)) return 0;
    return node.op == Op::kMul ? number : 1 / number;
  }
  const bool keeps = operator_of(node).is_alias || node.op == Op::kTranspose || node.op == Op::kSub ||
                     (node.op == Op::kClip && node.clamp().low <= kMaskedLevel);
  return keeps && input == 0 ? 1 : 0;
}

// For each value, whether it only goes to a Softmax, through nodes that keep masked values masked.
std::vector<bool> find_logits(const Graph& graph) {
  const std::vector<int> uses = count_data_uses(graph);
  std::vector<bool> is_logit(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->op == Op::kSoftmax || (is_logit[node->outputs[0]] && mask_gain(graph, *node, i) > 0))
        is_logit[node->inputs[i]] = uses[node->inputs[i]] == 1;
    }
  }
  return is_logit;
}

// Scores come from a product, and a mask does not.
std::vector<bool> find_products(const Graph& graph) {
  std::vector<bool> is_product(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      is_product[id] =
          is_layer(node) || (node.op != Op::kShape && is_any_marked(data_inputs(node), is_product));
    }
  }
  return is_product;
}

// Makes `node` the sum of that input and a new `mask`.
void add_mask(Graph& graph, Node& node, size_t scores, Node mask) {
  mask.outputs = {graph.add_value({})};
  node.source_op = node.shown_op();
  node.op = Op::kAdd;
  node.inputs = {node.inputs[scores], mask.outputs[0]};
  graph.nodes.push_back(std::move(mask));
}

// Where(scores, -infinity, condition) becomes scores + Where(0, -infinity, condition).
void write_fill_as_sum(Graph& graph, Node& node) {
  const size_t scores = is_fill(graph, node, 0) ? 1 : 0;
  if (!is_fill(graph, node, 1 - scores) || graph.input(node, scores).constant) return;
  Node mask = node;
  mask.inputs[scores] = graph.add_constant("", Tensor::from(Type::kFloat32, {}, Floats{0}));
  add_mask(graph, node, scores, std::move(mask));
}

// What is subtracted is a mask only if it is huge, or a huge number times something.
void write_difference_as_sum(Graph& graph, Node& node, const std::vector<bool>& is_huge) {
  if (!is_huge[node.inputs[1]]) return;
  const std::optional<Tensor> constant = graph.real_constant(node, 1);
  if (!constant)
    return add_mask(graph, node, 0, {.name = node.name, .op = Op::kNeg, .inputs = {node.inputs[1]}});
  Floats negated = constant->converted<float>();
  std::ranges::transform(negated, negated.begin(), std::negate());
  node.source_op = node.shown_op();
  node.op = Op::kAdd;
  node.inputs[1] =
      graph.add_constant("", Tensor::from(Type::kFloat32, constant->shape(), std::move(negated)));
}

void write_masks_as_sums(Graph& graph) {
  const std::vector<bool> is_logit = find_logits(graph);
  const std::vector<bool> is_product = find_products(graph);
  std::vector<bool> is_huge(graph.values.size());
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (size_t i = 0; i < node.inputs.size() && (node.op == Op::kMul || node.op == Op::kSub); ++i) {
      const std::optional<Tensor> constant = graph.real_constant(node, i);
      if (constant) is_huge[node.inputs[i]] = Range::of(constant->elements<float>()).high >= -kMaskedLevel;
    }
    is_huge[node.outputs[0]] = !is_product[node.outputs[0]] && is_any_marked(node.inputs, is_huge);
    if (node.op == Op::kWhere && is_logit[node.outputs[0]]) write_fill_as_sum(graph, node);
    if (node.op == Op::kSub && is_logit[node.outputs[0]]) write_difference_as_sum(graph, node, is_huge);
    graph.nodes.push_back(std::move(node));
  }
}

std::vector<size_t> side_inputs(const Node& node) {
  if (node.op == Op::kAttention) return {3};
  if (node.op == Op::kGroupAttention) return {7, 8};
  return node.op == Op::kRotaryEmbedding ? std::vector<size_t>{1, 2} : std::vector<size_t>();
}

Range unmasked_range(const Graph& graph, const Extents& extents, ValueId id) {
  const std::optional<Tensor>& constant = graph.values[id].constant;
  if (constant && constant->type() == Type::kFloat32)
    return Range::of(constant->elements<float>(), kMaskedLevel).with_zero();
  return (extents.contains(id) ? extents.at(id).range : Range()).with_zero();
}

}  // namespace

std::vector<Masking> find_maskings(Graph& graph) {
  write_masks_as_sums(graph);
  const std::vector<bool> is_logit = find_logits(graph);
  const std::vector<bool> is_product = find_products(graph);
  std::vector<Masking> maskings;
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kAdd || !is_logit[node.outputs[0]] ||
        is_product[node.inputs[0]] == is_product[node.inputs[1]])
      continue;
    const size_t side = is_product[node.inputs[0]] ? 1 : 0;
    const std::optional<Tensor> constant = graph.real_constant(node, side);
    if (constant && Range::of(constant->elements<float>()).low > kMaskedLevel) continue;
    maskings.push_back({node.inputs[1 - side], node.inputs[side], node.outputs[0]});
  }
  return maskings;
}

Masks follow_masks(const Graph& graph, std::vector<Masking> maskings) {
  Masks masks{std::move(maskings), {}};
  for (const Masking& masking : masks.maskings) masks.levels[masking.sum] = kMaskedLevel;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto level = masks.levels.find(node.inputs[i]);
      const float gain = level == masks.levels.end() ? 0 : mask_gain(graph, node, i);
      if (gain > 0) masks.levels[node.outputs[0]] = level->second * gain;
    }
  }
  for (const Masking& masking : masks.maskings) masks.levels[masking.mask] = kMaskedLevel;
  return masks;
}

std::vector<bool> find_mask_makers(const Graph& graph, const std::vector<Masking>& maskings) {
  std::vector<int> other_uses = count_data_uses(graph);
  std::vector<bool> makes_masks(graph.values.size());
  const auto count_off = [&](ValueId id) {
    if (id != kNoValue) makes_masks[id] = --other_uses[id] == 0;
  };
  for (const Masking& masking : maskings) count_off(masking.mask);
  const std::vector<bool> is_product = find_products(graph);
  for (const Node& node : graph.nodes) {
    for (const size_t input : side_inputs(node)) {
      if (node.has_input(input) && !is_product[node.inputs[input]]) count_off(node.inputs[input]);
    }
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op != Op::kShape &&
        std::ranges::all_of(node->outputs, [&](ValueId id) { return makes_masks[id]; }))
      std::ranges::for_each(node->inputs, count_off);
  }
  return makes_masks;
}

// A masked value sits at the low end of its tensor's codes. From the Softmax back, each low end is set so
// that the next node takes it to its own.
std::map<ValueId, Range> masked_ranges(const Graph& graph, const Masks& masks, const Extents& extents) {
  constexpr float kVanishing = 12;
  std::map<ValueId, Range> ranges;
  for (const auto& [id, level] : masks.levels) ranges[id] = unmasked_range(graph, extents, id);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == Op::kSoftmax && ranges.contains(node->inputs[0]))
      ranges[node->inputs[0]].low -= kVanishing;
    for (size_t i = 0; i < node->inputs.size() && ranges.contains(node->outputs[0]); ++i) {
      const float gain = ranges.contains(node->inputs[i]) ? mask_gain(graph, *node, i) : 0;
      if (gain == 0) continue;
      float rise = 0;
      if (node->op == Op::kAdd) rise = unmasked_range(graph, extents, node->inputs[1 - i]).high;
      if (node->op == Op::kSub) rise = -unmasked_range(graph, extents, node->inputs[1]).low;
      ranges[node->inputs[i]].include({ranges[node->outputs[0]].low / gain - rise, 0});
    }
  }
  // A mask of 8 bits may go into a sum of 16.
  for (const Masking& masking : masks.maskings) {
    const float highest_score = unmasked_range(graph, extents, masking.scores).high;
    ranges[masking.mask].include({2 * (ranges[masking.sum].low - highest_score), 0});
  }
  return ranges;
}

}  // namespace staffa
