#include "ops/group_attention.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/attention.h"
#include "ops/parameters.h"

namespace staffa {
namespace {

GroupAttentionParameters checked_parameters(const Emitter& e) {
  constexpr int64_t kMostHeads = 1 << 16;
  const auto& p = e.parameters<GroupAttentionParameters>();
  require(p.key_heads > 0 && p.query_heads >= p.key_heads && p.query_heads <= kMostHeads, "it has ",
          p.query_heads, " query heads and ", p.key_heads, " key heads");
  return p;
}

}  // namespace

Values attend_in_groups(Emitter& e, const Values& inputs, int64_t depth) {
  using In = GroupInputs;
  const GroupAttentionParameters p = checked_parameters(e);
  const auto given = [&](size_t index) { return index < inputs.size() ? inputs[index] : kNoValue; };
  const auto size_of_axis = [&](ValueId id, int64_t axis) {
    return e.gather(e.shape_of(id), e.integer(axis));
  };
  Values own = {given(In::kQueries), given(In::kKeys), given(In::kValues)};
  if (own[1] == kNoValue) {
    const ValueId packed = own[0];
    const Ints ends = {0, p.query_heads, p.query_heads + p.key_heads, p.query_heads + 2 * p.key_heads};
    for (size_t i = 0; i < 3; ++i) {
      own[i] = e.encode(e.slice(packed, 2, checked_mul(ends[i], depth), checked_mul(ends[i + 1], depth)),
                        e.value(packed).encoding);
    }
  }
  const ValueId before =
      given(In::kPastKeys) != kNoValue ? size_of_axis(given(In::kPastKeys), 2) : e.integer(0);
  for (size_t i = 0; p.rotates && i < 2; ++i) {
    const RotaryEmbeddingParameters rotary{.heads = i == 0 ? p.query_heads : p.key_heads,
                                           .is_interleaved = p.is_interleaved,
                                           .is_fixed_point = p.is_fixed_point,
                                           .counts_on = true};
    const std::optional<Encoding> encoding = e.value(own[i]).encoding;
    own[i] = e.emit(Op::kRotaryEmbedding, {own[i], given(In::kCosines), given(In::kSines), before}, rotary);
    if (p.is_fixed_point && encoding) e.encode(own[i], encoding_for_rotation(*encoding));
  }
  ValueId mask = kNoValue;
  if (p.window >= 0) {
    const ValueId total = e.add(before, size_of_axis(own[0], 1));
    const ValueId places = e.unsqueeze(e.emit(Op::kRange, {before, total, e.integer(1)}), {1});
    mask =
        e.less(e.sub(places, e.integer(p.window)), e.emit(Op::kRange, {e.integer(0), total, e.integer(1)}));
  }
  const AttentionParameters attention{.query_heads = p.query_heads,
                                      .key_heads = p.key_heads,
                                      .scale = p.scale,
                                      .softcap = p.softcap,
                                      .is_causal = true,
                                      .is_fixed_point = p.is_fixed_point};
  Node node{.op = Op::kAttention,
            .inputs = {own[0], own[1], own[2], mask, given(In::kPastKeys), given(In::kPastValues)},
            .parameters = attention};
  const Values& outputs = e.node().outputs;
  require(outputs.size() == 3, "it has ", outputs.size(), " outputs, not 3");
  Values results = e.emit_like(std::move(node), {outputs[0], outputs[1], outputs[2], outputs[0]});
  results.pop_back();
  return results;
}

// A past may be a buffer with room to spare, and each item of a batch may have filled its own part of it.
Values expand_group_attention(Emitter& e) {
  using In = GroupInputs;
  const GroupAttentionParameters p = checked_parameters(e);
  const Shape queries = e.shape(e.input(In::kQueries), 3);
  const int64_t heads = e.has_input(In::kKeys) ? p.query_heads : p.query_heads + 2 * p.key_heads;
  require(queries[2] % heads == 0, "it cannot split a size of ", queries[2], " into ", heads, " heads");
  const Ints last_places = e.sizes(In::kLastPlaces);
  require(std::ssize(last_places) == queries[0] && queries[0] > 0, "it has ", last_places.size(),
          " lengths for a batch of ", queries[0]);
  const int64_t total = e.size(In::kTotal);
  const int64_t room = e.has_input(In::kPastKeys) ? e.shape(e.input(In::kPastKeys), 4)[2] : 0;
  const bool is_even = total == queries[1] || std::ranges::count(last_places, last_places[0]) == queries[0];
  std::array<Values, 3> parts;
  for (int64_t item = 0; item < (is_even ? 1 : queries[0]); ++item) {
    const int64_t before = total == queries[1] ? 0 : checked_add(last_places[item], 1 - queries[1]);
    if (before < 0 || before > room || before + queries[1] > std::max(room, total)) {
      fail(Status::kInvalidArgument, "a seqlens_k of ", last_places[item], " does not fit ", queries[1],
           " new tokens after a past of ", room);
    }
    Values inputs = e.node().inputs;
    inputs.resize(In::kSines + 1, kNoValue);
    for (size_t i = 0; i <= In::kPastValues; ++i) {
      if (inputs[i] != kNoValue && !is_even) inputs[i] = e.slice(inputs[i], 0, item, item + 1);
      if (inputs[i] != kNoValue && i >= In::kPastKeys && before < room)
        inputs[i] = e.slice(inputs[i], 2, 0, before);
    }
    const Values results = attend_in_groups(e, inputs, queries[2] / heads);
    parts[0].push_back(results[0]);
    for (size_t i = 1; i < 3; ++i)
      parts[i].push_back(e.pad(results[i], 2, 0, std::max(room, total) - before - queries[1]));
  }
  Values results;
  for (const Values& own : parts) results.push_back(is_even ? own[0] : e.concat(own, 0));
  return results;
}

}  // namespace staffa
