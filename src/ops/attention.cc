// ONNX's Attention, always with its four outputs, and RotaryEmbedding.
// KeyMask(mask, number of keys, batch size) turns ONNX Runtime's forms of a padding mask into a bool one: a
// length for each item, [batch, keys], or [batch, queries, keys].
#include <cmath>

#include "ops/emitter.h"
#include "ops/families.h"

namespace staffa {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

// As [batch, heads, sequence, size], from that or from [batch, sequence, heads * size].
ValueId split_heads(Emitter& e, ValueId x, std::string_view attribute) {
  if (e.rank(x) == 4) return x;
  const Shape shape = e.shape(x, 3);
  const auto heads = e.attributes().get<int64_t>(attribute);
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

ValueId apply_masks(Emitter& e, ValueId scores, int64_t past_length) {
  const Shape shape = e.shape(scores);
  const ValueId never = e.number_like(-INFINITY, scores);
  const auto as_bias = [&](ValueId allowed) { return e.where(allowed, e.number_like(0, scores), never); };
  const ValueId keys = e.positions(shape[3]);
  ValueId bias = e.optional_input(kMask);
  if (bias != kNoValue) {
    require(e.rank(bias) > 0, "its mask is a single number");
    bias = e.type(bias) == Type::kBool ? as_bias(bias) : e.cast(bias, e.type(scores));
    bias = e.pad(bias, -1, 0, std::max<int64_t>(shape[3] - e.shape(bias).back(), 0), never);
  }
  if (e.attributes().flag("is_causal")) {
    bias = e.plus(as_bias(e.less(keys, e.add(e.positions(shape[2], 1), e.integer(past_length + 1)))), bias);
  }
  if (e.has_input(kLengths)) {
    bias = e.plus(
        as_bias(e.less(keys, e.reshape(e.cast(e.input(kLengths), Type::kInt64), {shape[0], 1, 1, 1}))), bias);
  }
  return e.plus(scores, bias);
}

Values expand_attention(Emitter& e) {
  const auto with_past = [&](Input fresh, Input past) {
    const ValueId x = split_heads(e, e.input(fresh), "kv_num_heads");
    return e.has_input(past) ? e.concat({e.input(past), x}, 2) : x;
  };
  const ValueId query = split_heads(e, e.input(kQuery), "q_num_heads");
  const ValueId key = with_past(kKey, kPastKey);
  const ValueId value = with_past(kValue, kPastValue);
  const Shape q = e.shape(query);
  const Shape k = e.shape(key);
  const Shape v = e.shape(value);
  require(k[1] > 0 && q[1] % k[1] == 0 && v[1] == k[1], "its ", q[1], " query heads do not divide among ",
          k[1], " key heads and ", v[1], " value heads");
  // The query heads that share a key head are rows of one matrix.
  const int64_t rows = q[1] / k[1] * q[2];
  const float scale = e.attributes().get<float>("scale", 1 / std::sqrt(static_cast<float>(q[3])));
  const ValueId grouped = e.reshape(e.times(query, scale), {q[0], k[1], rows, q[3]});

  Values stages = {e.reshape(e.matmul(grouped, e.move_axis(key, 2, 3)), {q[0], q[1], q[2], k[2]})};
  const double cap = e.attributes().get<float>("softcap", 0);
  stages.push_back(cap > 0 ? e.times(e.emit("Tanh", {e.times(stages[0], 1 / cap)}), cap) : stages[0]);
  stages.push_back(apply_masks(e, stages[1], e.has_input(kPastKey) ? e.shape(e.input(kPastKey))[2] : 0));
  stages.push_back(e.softmax(stages[2], -1));
  const ValueId mixed = e.matmul(e.reshape(stages[3], {q[0], k[1], rows, k[2]}), value);
  const int64_t shown = e.int_attribute("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "'qk_matmul_output_mode' is ", shown);
  return {merge_heads(e, e.reshape(mixed, {q[0], q[1], q[2], v[3]})), key, value, stages[shown]};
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
  const ValueId x = split_heads(e, e.input(0), "num_heads");
  const Shape shape = e.shape(x);
  const int64_t stated = e.int_attribute("rotary_embedding_dim", 0);
  const int64_t turned = stated > 0 ? stated : shape[3];
  require(turned <= shape[3] && turned % 2 == 0, "it cannot rotate ", turned, " of a head's ", shape[3],
          " values");
  const int64_t half = turned / 2;
  const auto table = [&](size_t index) {
    const ValueId rows = e.has_input(3) ? e.gather(e.input(index), e.input(3)) : e.input(index);
    return e.unsqueeze(e.slice(rows, -1, 0, half), {1});
  };
  const ValueId cos = table(1);
  const ValueId sin = table(2);
  const bool interleaved = e.attributes().flag("interleaved");
  const ValueId a = interleaved ? e.slice(x, 3, 0, turned, 2) : e.slice(x, 3, 0, half);
  const ValueId b = interleaved ? e.slice(x, 3, 1, turned, 2) : e.slice(x, 3, half, turned);
  const int64_t pair_axis = interleaved ? 4 : 3;
  const ValueId pairs = e.concat({e.unsqueeze(e.emit("Sub", {e.mul(cos, a), e.mul(sin, b)}), {pair_axis}),
                                  e.unsqueeze(e.emit("Add", {e.mul(sin, a), e.mul(cos, b)}), {pair_axis})},
                                 pair_axis);
  const ValueId rotated = e.reshape(pairs, {shape[0], shape[1], shape[2], turned});
  return {merge_heads(e, turned == shape[3] ? rotated : e.concat({rotated, e.slice(x, 3, turned)}, 3))};
}

}  // namespace

std::vector<Operator> attention_operators() {
  return {{.name = "Attention", .expand = expand_attention, .data_inputs = 3},
          {.name = "KeyMask", .expand = expand_key_mask, .size_inputs = inputs_at(1, 2)},
          {.name = "RotaryEmbedding", .expand = expand_rotary_embedding}};
}

}  // namespace staffa
