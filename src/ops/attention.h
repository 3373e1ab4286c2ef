// ONNX's Attention, always with its four outputs, and RotaryEmbedding.
// KeyMask(mask, number of keys, batch size) turns ONNX Runtime's forms of a padding mask into a bool one: a
// length for each item, [batch, keys], or [batch, queries, keys].
#pragma once

#include "ops/emitter.h"

namespace staffa {

// AttentionCore(queries, transposed keys, values, bias?) is softmax(queries * keys + bias) * values, on
// matrices with the same batch axes. It is what remains of Attention once the heads are split and the masks
// are one bias. A backend that claims it need never hold all the scores.
struct AttentionCoreParameters {
  Shape scores;  // The bias broadcasts to this regrouping of the scores' rows.
};

// AttentionBias(mask?, number of keys, lengths?) is what is added to the scores: a mask of bool or of
// numbers, made as long as the keys, with those hidden that lie after a query or after an item's length.
struct AttentionBiasParameters {
  int64_t causal_queries = 0;     // If not 0, there are this many, and they follow `past` keys.
  std::optional<int64_t> past{};  // Without it, they are the last keys.
  // Each row's largest becomes 0. That changes no result, and lets codes hold the rest.
  bool is_for_codes = false;
};

// The bias of a FusedAttention that has none.
ValueId no_attention_bias(Emitter& e);

// It holds any turn of a pair of such values.
Encoding encoding_for_rotation(const Encoding& input);

// For an operator that extends caches: the input with the past keys, which that with the past values follows.
// Outputs 1 and 2 are the extended ones.
inline std::optional<size_t> first_past_input(const Node& node) {
  if (node.op == Op::kAttention) return 4;
  return node.op == Op::kGroupAttention ? std::optional<size_t>(3) : std::nullopt;
}

}  // namespace staffa
