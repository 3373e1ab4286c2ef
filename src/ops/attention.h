// ONNX's Attention, always with its four outputs, and RotaryEmbedding.
// KeyMask(mask, number of keys, batch size) turns ONNX Runtime's forms of a padding mask into a bool one: a
// length for each item, [batch, keys], or [batch, queries, keys].
#pragma once

#include "ops/operator.h"

namespace staffa {

// AttentionCore(queries, transposed keys, values, bias?) is softmax(queries * keys + bias) * values, on
// matrices with the same batch axes. It is what remains of Attention once the heads are split and the masks
// are one bias. A backend that claims it need never hold all the scores.
struct AttentionCoreParameters {
  Shape scores;  // The bias broadcasts to this regrouping of the scores' rows.
};

}  // namespace staffa
