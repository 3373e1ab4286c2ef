#include "ops/attention.h"

#include <cmath>
#include <numbers>

#include "ops/families.h"
#include "ops/fused_attention.h"
#include "ops/group_attention.h"

namespace staffa {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

// As [batch, heads, sequence, size], from that or from [batch, sequence, heads * size].
ValueId split_heads(Emitter& e, ValueId x, std::optional<int64_t> stated) {
  if (e.rank(x) == 4) return x;
  const Shape shape = e.shape(x, 3);
  require(stated.has_value(), "it does not state its number of heads, which an input of shape ", shape,
          " needs");
  const int64_t heads = *stated;
  require(heads > 0 && shape[2] % heads == 0, "it cannot split a size of ", shape[2], " into ", heads,
          " heads");
  return e.move_axis(e.reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), 2, 1);
}

// Back to the rank of input 0.
ValueId merge_heads(Emitter& e, ValueId x) {
  if (e.rank(e.input(0)) == 4) return x;
  const Shape shape = e.shape(x);
  return e.reshape(e.move_axis(x, 1, 2), {shape[0], shape[2], shape[1] * shape[3]});
}

Values expand_attention_bias(Emitter& e) {
  // Below this, float32 has lost the scores' own digits, so such a row stays hidden.
  constexpr double kLeastKeepingScores = -1e6;
  const auto p = e.parameters<AttentionBiasParameters>();
  const int64_t count = e.size(1);
  const Type type = e.graph().output(e.node()).type;
  const ValueId never = e.number(-INFINITY, type);
  const auto as_bias = [&](ValueId allowed) { return e.where(allowed, e.number(0, type), never); };
  const ValueId keys = e.positions(count);
  ValueId bias = e.type(e.input(0)) == Type::kBool ? as_bias(e.input(0)) : e.cast(e.input(0), type);
  if (e.rank(bias) == 0 || (!p.past && e.shape(bias).back() == 1)) bias = e.expand(bias, {count});
  bias = e.pad(bias, -1, 0, std::max<int64_t>(count - e.shape(bias).back(), 0), never);
  if (p.causal_queries > 0) {
    const ValueId ends =
        e.add(e.positions(p.causal_queries, 1), e.integer(p.past.value_or(count - p.causal_queries) + 1));
    bias = e.add(as_bias(e.less(keys, ends)), bias);
  }
  if (e.has_input(2))
    bias = e.add(as_bias(e.less(keys, e.reshape(e.cast(e.input(2), Type::kInt64), {-1, 1, 1, 1}))), bias);
  if (!p.is_for_codes) return {bias};
  return {e.sub(
      bias, e.emit(Op::kMax, {e.reduce(Op::kReduceMax, bias, {-1}), e.number(kLeastKeepingScores, type)}))};
}

int64_t past_length(Emitter& e) { return e.has_input(kPastKey) ? e.shape(e.input(kPastKey))[2] : 0; }

// What is added to scores of that shape and type. It may be nothing.
ValueId combine_masks(Emitter& e, const Shape& shape, Type type, bool is_for_codes = false) {
  const bool is_causal = e.parameters<AttentionParameters>().is_causal;
  if (!e.has_input(kMask) && !e.has_input(kLengths) && !is_causal) return kNoValue;
  require(!e.has_input(kMask) || e.rank(e.input(kMask)) > 0, "its mask is a single number");
  Values inputs = {e.has_input(kMask) ? e.input(kMask) : e.number(0, type), e.integer(shape[3]),
                   e.optional_input(kLengths)};
  const AttentionBiasParameters parameters{is_causal ? shape[2] : 0, past_length(e), is_for_codes};
  return is_for_codes ? e.emit_conversion(type, Op::kAttentionBias, std::move(inputs), parameters)
                      : e.emit_as(type, Op::kAttentionBias, std::move(inputs), parameters);
}

ValueId bias_as_codes(Emitter& e, const Shape& scores) {
  if (!e.has_input(kMask) && !e.has_input(kLengths)) return no_attention_bias(e);
  const Encoding encoding = FixedAttention::bias_encoding();
  // A mask that layers compute stays with them, if its range fits.
  const Value mask = e.has_input(kMask) ? e.value(e.input(kMask)) : Value();
  const auto highest = [](const Encoding& own) {
    return static_cast<float>(own.highest() - own.zero_point()) * own.scale();
  };
  if (!mask.constant && mask.encoding && highest(*mask.encoding) <= highest(encoding) &&
      mask.shape.back() == scores[3] && !e.has_input(kLengths)) {
    return e.emit_like({.op = Op::kIdentity, .inputs = {e.input(kMask)}}, {no_attention_bias(e)})[0];
  }
  const ValueId bias = combine_masks(e, scores, Type::kFloat32, true);
  if (const std::optional<Tensor> reals = e.value(bias).constant)
    return e.constant(quantize(*reals, encoding), encoding);
  return e.encode(bias, encoding);
}

// Whether it has what fixed point needs.
bool has_encodings(Emitter& e, const Values& ids) {
  return std::ranges::all_of(ids, [&](ValueId id) {
    const Value value = e.value(id);
    return value.encoding && value.encoding->suits_activations() && element_count(value.shape) > 0;
  });
}

// Gives the weighted values, from the softmax of the scores.
ValueId mix_values(Emitter& e, ValueId weights, ValueId queries, ValueId values) {
  Shape shape = e.shape(queries);
  shape.back() = e.shape(weights).back();
  return e.matmul(e.reshape(weights, shape), values);
}

std::vector<TensorInfo> infer_attention_core(const Graph& graph, const Node& node) {
  Shape shape = graph.input(node, 0).shape;
  shape.back() = graph.input(node, 2).shape.back();
  return {{graph.input(node, 0).real_type(), shape}};
}

Values expand_attention_core(Emitter& e) {
  const ValueId scores =
      e.reshape(e.matmul(e.input(0), e.input(1)), e.parameters<AttentionCoreParameters>().scores);
  return {mix_values(e, e.softmax(e.plus(scores, e.optional_input(3)), -1), e.input(0), e.input(2))};
}

int64_t attention_core_depth(const Graph& graph, const Node& node) {
  const Shape& values = graph.input(node, 2).shape;
  return values[2] + values[2] * graph.input(node, 0).shape.back() / std::max<int64_t>(values[3], 1);
}

Values expand_attention(Emitter& e) {
  const auto& p = e.parameters<AttentionParameters>();
  const auto with_past = [&](Input fresh, Input past) {
    const ValueId x = split_heads(e, e.input(fresh), p.key_heads);
    if (!e.has_input(past)) return x;
    const ValueId all = e.concat({e.input(past), x}, 2);
    return p.is_fixed_point ? e.encode(all, e.value(e.input(past)).encoding) : all;
  };
  const ValueId query = split_heads(e, e.input(kQuery), p.query_heads);
  const ValueId key = with_past(kKey, kPastKey);
  const ValueId value = with_past(kValue, kPastValue);
  const Shape q = e.shape(query);
  const Shape k = e.shape(key);
  const Shape v = e.shape(value);
  require(k[1] > 0 && q[1] % k[1] == 0 && v[1] == k[1], "its ", q[1], " query heads do not divide among ",
          k[1], " key heads and ", v[1], " value heads");
  // The query heads that share a key head are rows of one matrix.
  const int64_t rows = q[1] / k[1] * q[2];
  const float scale = p.scale.value_or(1 / std::sqrt(static_cast<float>(q[3])));
  const ValueId grouped = e.reshape(e.times(query, scale), {q[0], k[1], rows, q[3]});

  const ValueId keys = e.move_axis(key, 2, 3);
  const Shape scores = {q[0], q[1], q[2], k[2]};
  const ValueId bias = combine_masks(e, scores, e.type(query));

  // These check the shapes. Unless they are capped or the fourth output is read, they are then pruned.
  Values stages = {e.reshape(e.matmul(grouped, keys), scores)};
  const double cap = p.softcap;
  stages.push_back(cap > 0 ? e.times(e.emit(Op::kTanh, {e.times(stages[0], 1 / cap)}), cap) : stages[0]);
  stages.push_back(e.plus(stages[1], bias));
  stages.push_back(e.softmax(stages[2], -1));
  ValueId mixed = mix_values(e, stages[3], grouped, value);
  const bool is_plain = !(cap > 0) && k[0] == q[0] && v[0] == q[0] && e.shape(stages[2]) == scores;
  if (is_plain && p.is_fixed_point && has_encodings(e, {query, key, value})) {
    const int64_t heads = q[0] * k[1];
    const Values inputs = {e.reshape(query, {heads, rows, q[3]}), e.reshape(key, {heads, k[2], k[3]}),
                           e.reshape(value, {heads, v[2], v[3]}), bias_as_codes(e, scores)};
    mixed = e.like_output(
        e.emit(Op::kFusedAttention, inputs,
               FusedAttentionParameters{scale, scores, p.is_causal ? q[2] : 0, past_length(e)}));
  } else if (is_plain) {
    mixed = e.emit(Op::kAttentionCore, {grouped, keys, value, bias}, AttentionCoreParameters{scores});
  }
  return {merge_heads(e, e.reshape(mixed, {q[0], q[1], q[2], v[3]})), key, value, stages[p.shown_stage]};
}

Values expand_key_mask(Emitter& e) {
  const ValueId mask = e.cast(e.input(0), Type::kInt64);
  const Shape shape = e.shape(mask);
  if (shape == Shape{e.size(2)}) {
    return {e.less(e.positions(e.size(1)), e.reshape(mask, {shape[0], 1, 1, 1}))};
  }
  if (shape.size() != 2 && shape.size() != 3) {
    fail(Status::kUnsupported, "a mask of shape ", shape, " is not supported");
  }
  return {e.less(e.integer(0), e.unsqueeze(mask, shape.size() == 2 ? Ints{1, 2} : Ints{1}))};
}

// The rows of a table for the tokens' positions, as [batch, 1, tokens, half].
ValueId rotary_rows(Emitter& e, size_t index, int64_t tokens, int64_t half) {
  const auto& p = e.parameters<RotaryEmbeddingParameters>();
  const Encoding unit{.bits = 16, .scales = {1.0F / INT16_MAX}, .zero_points = {1 << 15}};
  const auto emit = [&](Op op, Values inputs, Parameters parameters = {}) {
    const Type type = e.type(inputs[0]);
    return p.is_fixed_point ? e.emit_conversion(type, op, std::move(inputs), std::move(parameters))
                            : e.emit_as(type, op, std::move(inputs), std::move(parameters));
  };
  ValueId rows = e.input(index);
  if (e.has_input(3)) {
    ValueId places = e.type(e.input(3)) == Type::kInt64 ? e.input(3) : e.cast(e.input(3), Type::kInt64);
    if (p.counts_on && element_count(e.shape(places)) == 1) {
      places =
          e.emit_conversion(Type::kInt64, Op::kAdd, {places, e.reshape(e.positions(tokens), {1, tokens})});
    }
    rows = emit(Op::kGather, {rows, places}, AxisParameters{0});
  }
  rows = emit(Op::kSlice, {rows, e.ints({0}), e.ints({half}), e.ints({-1})});
  rows = emit(Op::kUnsqueeze, {rows, e.ints({1})});
  const Value made = e.value(rows);
  if (!p.is_fixed_point || made.encoding) return rows;
  // Some tables are scaled beyond 1.
  Encoding encoding = unit;
  if (const Tensor* table = e.graph().constant_input(e.node(), index);
      table != nullptr && table->type() == Type::kFloat32) {
    for (const float x : table->elements<float>())
      encoding.scales[0] = std::max(encoding.scales[0], std::abs(x) / INT16_MAX);
  } else {
    encoding.scales[0] *= 2;
  }
  return made.constant ? e.constant(quantize(*made.constant, encoding), encoding) : e.encode(rows, encoding);
}

Values expand_rotary_embedding(Emitter& e) {
  const auto& p = e.parameters<RotaryEmbeddingParameters>();
  const int64_t table_width = e.rank(e.input(1)) > 0 ? 2 * e.shape(e.input(1)).back() : 0;
  std::optional<int64_t> heads = p.heads;
  if (p.counts_on && heads.value_or(0) == 0 && table_width > 0 && e.rank(e.input(0)) == 3)
    heads = e.shape(e.input(0))[2] / table_width;
  const ValueId x = split_heads(e, e.input(0), heads);
  const Shape shape = e.shape(x);
  const int64_t turned = p.rotated_size > 0 ? p.rotated_size : (p.counts_on ? table_width : shape[3]);
  require(turned <= shape[3] && turned % 2 == 0, "it cannot rotate ", turned, " of a head's ", shape[3],
          " values");
  const int64_t half = turned / 2;
  const ValueId cos = rotary_rows(e, 1, shape[2], half);
  const ValueId sin = rotary_rows(e, 2, shape[2], half);
  const std::optional<Encoding> given = p.is_fixed_point ? e.value(x).encoding : std::nullopt;
  const auto product = [&](ValueId table, ValueId part) {
    return given ? e.encode(e.mul(table, part), encoding_for_rotation(*given)) : e.mul(table, part);
  };
  const auto result = [&](ValueId id) { return given ? e.like_output(id) : id; };
  const bool interleaved = p.is_interleaved;
  const ValueId a = interleaved ? e.slice(x, 3, 0, turned, 2) : e.slice(x, 3, 0, half);
  const ValueId b = interleaved ? e.slice(x, 3, 1, turned, 2) : e.slice(x, 3, half, turned);
  const int64_t pair_axis = interleaved ? 4 : 3;
  const ValueId first = result(e.sub(product(cos, a), product(sin, b)));
  const ValueId second = result(e.add(product(sin, a), product(cos, b)));
  const ValueId pairs =
      e.concat({e.unsqueeze(first, {pair_axis}), e.unsqueeze(second, {pair_axis})}, pair_axis);
  const ValueId rotated = e.reshape(pairs, {shape[0], shape[1], shape[2], turned});
  return {
      merge_heads(e, turned == shape[3] ? rotated : result(e.concat({rotated, e.slice(x, 3, turned)}, 3)))};
}

}  // namespace

ValueId no_attention_bias(Emitter& e) {
  return e.constant(Tensor::from(Type::kUint16, {}, std::vector<uint16_t>{FixedAttention::kBiasZeroPoint}),
                    FixedAttention::bias_encoding());
}

Encoding encoding_for_rotation(const Encoding& input) {
  const auto reach =
      static_cast<float>(std::max(input.zero_point() - input.lowest(), input.highest() - input.zero_point()));
  // The root of 2, for a table that may be scaled by as much again.
  return {.bits = 16, .scales = {2 * reach * input.scale() / INT16_MAX}, .zero_points = {1 << 15}};
}

std::vector<Operator> attention_operators() {
  std::vector<Operator> all = {
      {.op = Op::kAttentionBias,
       .expand = expand_attention_bias,
       .size_inputs = inputs_at(1),
       .is_part = true},
      {.op = Op::kGroupAttention,
       .expand = expand_group_attention,
       .data_inputs = 1,
       .size_inputs = inputs_at(GroupInputs::kLastPlaces, GroupInputs::kTotal)},
      {.op = Op::kAttention, .expand = expand_attention, .data_inputs = 3},
      {.op = Op::kAttentionCore,
       .infer = infer_attention_core,
       .expand = expand_attention_core,
       .depth = attention_core_depth,
       .data_inputs = 3,
       .is_part = true},
      {.op = Op::kKeyMask, .expand = expand_key_mask, .size_inputs = inputs_at(1, 2)},
      {.op = Op::kRotaryEmbedding, .expand = expand_rotary_embedding}};
  std::ranges::copy(fused_attention_operators(), std::back_inserter(all));
  return all;
}

}  // namespace staffa
