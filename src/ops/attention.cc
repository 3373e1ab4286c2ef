#include "ops/attention.h"

#include <cmath>

#include "ops/emitter.h"
#include "ops/families.h"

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

// What is added to scores of that shape and type. It may be nothing.
ValueId combine_masks(Emitter& e, const Shape& shape, Type type) {
  const int64_t past_length = e.has_input(kPastKey) ? e.shape(e.input(kPastKey))[2] : 0;
  const ValueId never = e.number(-INFINITY, type);
  const auto as_bias = [&](ValueId allowed) { return e.where(allowed, e.number(0, type), never); };
  const ValueId keys = e.positions(shape[3]);
  ValueId bias = e.optional_input(kMask);
  if (bias != kNoValue) {
    require(e.rank(bias) > 0, "its mask is a single number");
    bias = e.type(bias) == Type::kBool ? as_bias(bias) : e.cast(bias, type);
    bias = e.pad(bias, -1, 0, std::max<int64_t>(shape[3] - e.shape(bias).back(), 0), never);
  }
  if (e.parameters<AttentionParameters>().is_causal) {
    bias = e.plus(as_bias(e.less(keys, e.add(e.positions(shape[2], 1), e.integer(past_length + 1)))), bias);
  }
  if (e.has_input(kLengths)) {
    bias = e.plus(
        as_bias(e.less(keys, e.reshape(e.cast(e.input(kLengths), Type::kInt64), {shape[0], 1, 1, 1}))), bias);
  }
  return bias;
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
    return e.has_input(past) ? e.concat({e.input(past), x}, 2) : x;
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
  if (!(cap > 0) && k[0] == q[0] && v[0] == q[0] && e.shape(stages[2]) == scores)
    mixed = e.emit(Op::kAttentionCore, {grouped, keys, value, bias}, AttentionCoreParameters{scores});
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

Values expand_rotary_embedding(Emitter& e) {
  const auto& p = e.parameters<RotaryEmbeddingParameters>();
  const ValueId x = split_heads(e, e.input(0), p.heads);
  const Shape shape = e.shape(x);
  const int64_t turned = p.rotated_size > 0 ? p.rotated_size : shape[3];
  require(turned <= shape[3] && turned % 2 == 0, "it cannot rotate ", turned, " of a head's ", shape[3],
          " values");
  const int64_t half = turned / 2;
  const auto table = [&](size_t index) {
    const ValueId rows = e.has_input(3) ? e.gather(e.input(index), e.input(3)) : e.input(index);
    return e.unsqueeze(e.slice(rows, -1, 0, half), {1});
  };
  const ValueId cos = table(1);
  const ValueId sin = table(2);
  const bool interleaved = p.is_interleaved;
  const ValueId a = interleaved ? e.slice(x, 3, 0, turned, 2) : e.slice(x, 3, 0, half);
  const ValueId b = interleaved ? e.slice(x, 3, 1, turned, 2) : e.slice(x, 3, half, turned);
  const int64_t pair_axis = interleaved ? 4 : 3;
  const ValueId pairs = e.concat({e.unsqueeze(e.emit(Op::kSub, {e.mul(cos, a), e.mul(sin, b)}), {pair_axis}),
                                  e.unsqueeze(e.emit(Op::kAdd, {e.mul(sin, a), e.mul(cos, b)}), {pair_axis})},
                                 pair_axis);
  const ValueId rotated = e.reshape(pairs, {shape[0], shape[1], shape[2], turned});
  return {merge_heads(e, turned == shape[3] ? rotated : e.concat({rotated, e.slice(x, 3, turned)}, 3))};
}

}  // namespace

std::vector<Operator> attention_operators() {
  return {{.op = Op::kAttention, .expand = expand_attention, .data_inputs = 3},
          {.op = Op::kAttentionCore,
           .infer = infer_attention_core,
           .expand = expand_attention_core,
           .depth = attention_core_depth,
           .data_inputs = 3,
           .is_part = true},
          {.op = Op::kKeyMask, .expand = expand_key_mask, .size_inputs = inputs_at(1, 2)},
          {.op = Op::kRotaryEmbedding, .expand = expand_rotary_embedding}};
}

}  // namespace staffa
