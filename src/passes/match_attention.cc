#include "passes/match_attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/attention.h"
#include "ops/matmul.h"
#include "ops/parameters.h"
#include "passes/passes.h"

namespace staffa {
namespace {

class AttentionFinder {
 public:
  AttentionFinder(const Graph& graph, const Uses& uses, const LengthTrials& trials)
      : graph_(graph), uses_(uses), trials_(trials) {}

  std::optional<AttentionMatch> from_products(const Node& last) && {
    match_.last = &last;
    const Node* softmax = softmax_before(last.inputs[0]);
    const Node* first = softmax != nullptr ? product_before(softmax->inputs[0]) : nullptr;
    if (first == nullptr || first->limits || last.limits) return std::nullopt;
    match_.queries = first->inputs[0];
    if (match_.scores.empty()) match_.scores = trials_.shape(first->outputs[0]);
    double value_factor = 1;
    const std::optional<Operand> keys = trace(first->inputs[1], true, match_.scale);
    const std::optional<Operand> values = trace(last.inputs[1], false, value_factor);
    if (!keys || !values || value_factor != 1 || !groups_rows(*first, *keys) || !groups_rows(last, *values))
      return std::nullopt;
    return finished(keys->source, values->source);
  }

  std::optional<AttentionMatch> from_operator(const Node& node) && {
    constexpr size_t kMask = 3;
    constexpr size_t kLengths = 6;
    const auto& p = node.parameters.as<AttentionParameters>();
    const Shape& queries = trials_.shape(node.inputs[0]);
    if (p.softcap > 0 || node.has_input(kLengths) || queries.size() < 3) return std::nullopt;
    const bool is_joined = queries.size() == 3;
    const int64_t heads = is_joined ? p.query_heads.value_or(1) : queries[1];
    const int64_t depth = is_joined ? queries[2] / heads : queries[3];
    match_ = {.last = &node,
              .queries = node.inputs[0],
              .joined_heads = is_joined ? heads : 0,
              .scale = p.scale.value_or(1 / std::sqrt(static_cast<float>(depth))),
              .scores = trials_.shape(node.outputs[3]),
              .is_causal = p.is_causal};
    if (node.has_input(kMask)) {
      const ValueId mask = node.inputs[kMask];
      const bool is_bool = graph_.values[mask].real_type() == Type::kBool;
      match_.masks = {{mask, is_bool ? ScoreMask::kShows : ScoreMask::kAdded, is_bool ? -INFINITY : 1}};
    }
    const std::optional<AttendedState> keys = operand_of(node, 0);
    const std::optional<AttendedState> values = operand_of(node, 1);
    if (!keys || !values || keys->heads % queries[0] != 0) return std::nullopt;
    return finished(*keys, *values);
  }

 private:
  struct Operand {
    AttendedState source;
    Ints heads;  // That of each of its matrices.
  };

  const Node* writer_of(ValueId id) const {
    return uses_.producer(id) >= 0 ? &graph_.nodes[uses_.producer(id)] : nullptr;
  }

  const State* state_of(ValueId id) const {
    const auto port = std::ranges::find(graph_.inputs, id, &Port::value);
    const int64_t index = port - graph_.inputs.begin() - std::ssize(graph_.caller_inputs());
    return port != graph_.inputs.end() && index >= 0 ? &graph_.states[index] : nullptr;
  }

  std::optional<double> number(ValueId id) const {
    const std::optional<Tensor>& constant = trials_.constant(id);
    if (!trials_.is_fixed(id) || !constant || constant->count() != 1 || constant->type() != Type::kFloat32)
      return std::nullopt;
    return constant->elements<float>()[0];
  }

  // For a product with a number: its other input. `factor` is then multiplied by that number.
  ValueId unscaled(const Node& node, double& factor) const {
    for (size_t side = 0; is_one_of(node.op, Op::kMul, Op::kDiv) && !node.limits && side < 2; ++side) {
      const std::optional<double> other = number(node.inputs[1 - side]);
      if (!other || (node.op == Op::kDiv && side == 1) ||
          trials_.shape(node.inputs[side]) != trials_.shape(node.outputs[0]))
        continue;
      factor *= node.op == Op::kMul ? *other : 1 / *other;
      return node.inputs[side];
    }
    return kNoValue;
  }

  bool keeps_lines(const Node& node) const {
    const Shape& from = trials_.shape(node.inputs[0]);
    const Shape& to = trials_.shape(node.outputs[0]);
    const bool is_idle_cast =
        node.op == Op::kCast && graph_.input(node, 0).real_type() == graph_.output(node).type;
    return (operator_of(node).is_alias || is_idle_cast) && !from.empty() && !to.empty() &&
           from.back() == to.back();
  }

  // Whether the condition is made of `id` alone, as one that finds its NaNs is.
  bool only_tests(ValueId condition, ValueId id) const {
    const Node* node = writer_of(condition);
    if (node != nullptr && node->op == Op::kXor && trials_.is_fixed(node->inputs[1]))
      node = writer_of(node->inputs[0]);
    return node != nullptr && node->op == Op::kEqual && node->inputs == Values{id, id};
  }

  const Node* softmax_before(ValueId id) const {
    const Node* node = writer_of(id);
    if (node == nullptr) return nullptr;
    if (keeps_lines(*node)) return softmax_before(node->inputs[0]);
    // PyTorch gives zeros for a query that sees no key, as the fused operator does.
    if (node->op == Op::kWhere && number(node->inputs[0]) == 0 &&
        only_tests(node->inputs[2], node->inputs[1]))
      return softmax_before(node->inputs[1]);
    if (node->op != Op::kSoftmax) return nullptr;
    const size_t rank = trials_.shape(node->inputs[0]).size();
    return normalize_axis(node->parameters.as<SoftmaxParameters>().axis, rank) + 1 == rank ? node : nullptr;
  }

  // Notes the scaling and the masks on the way.
  const Node* product_before(ValueId id) {
    const Node* node = writer_of(id);
    if (node == nullptr || node->op == Op::kMatMul) return node;
    const auto is_floor = [](std::optional<double> low) { return low && *low <= kMaskedLevel; };
    if (node->limits && (!is_floor(node->limits->low) || node->limits->high < INFINITY)) return nullptr;
    if (keeps_lines(*node) || (node->op == Op::kClip && node->inputs.size() == 1))
      return product_before(node->inputs[0]);
    if (const ValueId before = unscaled(*node, match_.scale); before != kNoValue)
      return product_before(before);
    for (size_t side = 0; is_one_of(node->op, Op::kAdd, Op::kMax, Op::kWhere) && side < 2; ++side) {
      const ValueId scores = node->inputs[side];
      const ValueId other = node->inputs[1 - side];
      if (!trials_.is_early(other) || trials_.shape(scores) != trials_.shape(id)) continue;
      if (node->op != Op::kAdd && !is_floor(number(other))) return nullptr;
      if (node->op == Op::kMax) return product_before(scores);
      if (!match_.scores.empty() && match_.scores != trials_.shape(id)) return nullptr;
      match_.scores = trials_.shape(id);
      match_.masks.push_back(
          node->op == Op::kAdd ? ScoreMask{other, ScoreMask::kAdded, match_.scale}
                               : ScoreMask{node->inputs[2], side == 0 ? ScoreMask::kShows : ScoreMask::kHides,
                                           match_.scale * number(other).value_or(0)});
      return product_before(scores);
    }
    return nullptr;
  }

  // Runs the nodes, each of which only moves the elements of the one before it, on their own places.
  Tensor places_after(ValueId root, const std::vector<const Node*>& moves) const {
    Floats places(element_count(trials_.shape(root)));
    std::iota(places.begin(), places.end(), 0.0F);
    Graph alone;
    ValueId last =
        alone.add_constant("", Tensor::from(Type::kFloat32, trials_.shape(root), std::move(places)));
    for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
      Node node = **move;
      for (ValueId& id : std::span(node.inputs).subspan(1)) {
        const std::optional<Tensor> setting = id != kNoValue ? trials_.constant(id) : std::nullopt;
        id = setting ? alone.add_constant("", *setting) : kNoValue;
      }
      node.inputs[0] = last;
      node.outputs = {last = alone.add_value({})};
      alone.nodes.push_back(std::move(node));
    }
    alone.outputs = {{.value = last}};
    specialize(alone);
    return alone.values[alone.outputs[0].value]
        .constant.value();  // NOLINT(bugprone-unchecked-optional-access): all is folded.
  }

  // Follows matrices of keys or values back to a state, whose heads they must be.
  std::optional<Operand> trace(ValueId operand, bool is_transposed, double& factor) const {
    constexpr int64_t kExactFloats = 1 << 24;
    std::vector<const Node*> moves;
    ValueId id = operand;
    const auto is_setting = [&](ValueId input) {
      return input == kNoValue || trials_.is_fixed(input) || trials_.belongs_to_prelude(input);
    };
    const auto has_constant = [&](ValueId input) { return input == kNoValue || trials_.constant(input); };
    for (const Node* node = writer_of(id); node != nullptr && node->op != Op::kConcat; node = writer_of(id)) {
      const std::span settings = std::span(node->inputs).subspan(1);
      if (const ValueId before = unscaled(*node, factor); before != kNoValue) {
        id = before;
      } else if (operator_of(*node).only_selects && node->outputs.size() == 1 &&
                 data_inputs(*node).size() == 1 && std::ranges::all_of(settings, is_setting) &&
                 std::ranges::all_of(settings, has_constant)) {
        moves.push_back(node);
        id = node->inputs[0];
      } else if (node->op == Op::kCast && keeps_lines(*node)) {
        id = node->inputs[0];
      } else {
        return std::nullopt;
      }
    }
    const Node* concat = writer_of(id);
    const State* state = state_of(concat != nullptr ? concat->inputs[0] : id);
    const Shape& shape = trials_.shape(operand);
    const int64_t count = element_count(trials_.shape(id));
    const bool is_cache = concat != nullptr && concat->inputs.size() == 2 && state != nullptr &&
                          state->kind == StateKind::kGrowing && is_extension(*state, id);
    const bool is_input = concat == nullptr && !trials_.is_fixed(id) && !trials_.grows(id);
    if (!(is_cache || is_input) || graph_.values[id].type != Type::kFloat32 || shape.size() < 2 ||
        count == 0 || count > kExactFloats || element_count(shape) == 0)
      return std::nullopt;
    Operand found{is_cache ? AttendedState{concat->inputs[0], concat->inputs[1], state->axis}
                           : AttendedState{id, kNoValue}};
    return find_heads(places_after(id, moves), trials_.shape(id), is_transposed, found) ? std::optional(found)
                                                                                        : std::nullopt;
  }

  bool is_extension(const State& state, ValueId id) const {
    return graph_.outputs[graph_.output_of_state(&state - graph_.states.data())].value == id;
  }

  static bool find_heads(const Tensor& places, const Shape& root, bool is_transposed, Operand& found) {
    const Shape& shape = places.shape();
    const int64_t tokens = shape[shape.size() - (is_transposed ? 1 : 2)];
    const int64_t depth = shape[shape.size() - (is_transposed ? 2 : 1)];
    const int64_t count = element_count(root);
    const AxisSplit split = found.source.fresh != kNoValue
                                ? AxisSplit::around(root, found.source.axis)
                                : AxisSplit{count / (tokens * depth), tokens, depth};
    if (split.length != tokens || split.outer * split.inner % depth != 0 || split.lines() * tokens != count)
      return false;
    found.source.depth = depth;
    found.source.heads = split.lines() / depth;
    for (int64_t i = 0; i < places.count(); ++i) {
      const auto place = static_cast<int64_t>(places.elements<float>()[i]);
      const int64_t column = place / (tokens * split.inner) * split.inner + place % split.inner;
      const int64_t within = i % (tokens * depth);
      if (within == 0) found.heads.push_back(column / depth);
      if (place / split.inner % tokens != (is_transposed ? within % tokens : within / depth) ||
          column != found.heads.back() * depth + (is_transposed ? within / tokens : within % depth))
        return false;
    }
    return true;
  }

  // Whether the rows of the product's left side meet the heads in order, and each head as many.
  bool groups_rows(const Node& product, const Operand& right) const {
    if (trials_.shape(product.inputs[0]).size() < 2) return false;
    const MatMulShape shape =
        MatMulShape::of(trials_.shape(product.inputs[0]), trials_.shape(product.inputs[1]));
    const int64_t rows = element_count(shape.batch) * shape.rows;
    bool fits = rows > 0 && rows % right.source.heads == 0;
    const int64_t each = rows / right.source.heads;
    shape.for_each_matrix([&](int64_t left, int64_t own, int64_t output) {
      const int64_t row = output / shape.columns;
      const int64_t head = right.heads[own / (shape.depth * shape.columns)];
      fits = fits && left == row * shape.depth && row / each == head && (row + shape.rows - 1) / each == head;
    });
    return fits;
  }

  std::optional<AttendedState> operand_of(const Node& node, size_t which) const {
    const size_t past = first_past_input(node).value_or(0) + which;
    if (node.has_input(past)) {
      const State* state = state_of(node.inputs[past]);
      if (state == nullptr || state->kind != StateKind::kGrowing ||
          !is_extension(*state, node.outputs[1 + which]) || graph_.input(node, past).type != Type::kFloat32)
        return std::nullopt;
      const Shape& shape = trials_.shape(node.inputs[past]);
      return AttendedState{node.inputs[past], node.inputs[1 + which], state->axis, shape[3],
                           shape[0] * shape[1]};
    }
    // With no past, ONNX's causal mask starts at the first key.
    double factor = 1;
    const std::optional<Operand> found = trace(node.inputs[1 + which], false, factor);
    if (!found || factor != 1 || match_.is_causal || trials_.shape(node.inputs[1 + which]).size() != 4)
      return std::nullopt;
    const int64_t count = std::ssize(found->heads);
    for (int64_t i = 0; i < count; ++i) {
      if (count % found->source.heads != 0 || found->heads[i] != i / (count / found->source.heads))
        return std::nullopt;
    }
    return found->source;
  }

  std::optional<AttentionMatch> finished(const AttendedState& keys, const AttendedState& values) {
    const auto is_early = [&](const ScoreMask& mask) { return trials_.is_early(mask.value); };
    if (keys.heads != values.heads || (keys.fresh == kNoValue) != (values.fresh == kNoValue) ||
        trials_.grows(match_.queries) || graph_.values[match_.queries].real_type() != Type::kFloat32 ||
        !std::ranges::all_of(match_.masks, is_early))
      return std::nullopt;
    match_.keys = keys;
    match_.values = values;
    return match_;
  }

  const Graph& graph_;
  const Uses& uses_;
  const LengthTrials& trials_;
  AttentionMatch match_{};
};

}  // namespace

std::optional<AttentionMatch> match_attention(const Graph& graph, const Uses& uses,
                                              const LengthTrials& trials, const Node& node) {
  if (!trials.is_sized(node.outputs[0])) return std::nullopt;
  if (node.op == Op::kAttention) return AttentionFinder(graph, uses, trials).from_operator(node);
  return node.op == Op::kMatMul ? AttentionFinder(graph, uses, trials).from_products(node) : std::nullopt;
}

}  // namespace staffa
