// The commands for fused attention. `src/ops/fused_attention.h` defines its arithmetic.
#pragma once

#include "protocol/wide_commands.h"

namespace staffa::dsp {

// Copies `count` rows into a cache, from the row that the 32-bit `length` gives. Rows that would not fit go
// to its end.
struct AppendRows {
  Ref rows;
  Ref cache;
  Ref length;
  uint32_t count;
  uint32_t row_bytes;
  uint32_t capacity;
};

struct Attention {
  static constexpr uint32_t kMostKeys = 1 << 14;
  static constexpr uint32_t kDeepest = 512;
  static constexpr int32_t kBiasZeroPoint = 3 << 14;
  static constexpr int32_t kLargestLogit = 1 << 29;
  static constexpr int32_t kTotalDrop = 14;

  // The strides count codes.
  struct Rows {
    Operand first;
    uint32_t depth;
    uint32_t head_stride;
    uint32_t stride;
  };

  Operand queries;
  Rows keys;
  Rows values;
  uint32_t heads;
  uint32_t rows;
  uint32_t most_keys;
  uint32_t fresh;  // If not 0, there are this many keys after the first `length`, which stand for `past`.
  Ref length;
  uint32_t causal_queries;
  uint32_t past;
  uint32_t bias_count;  // Of its wide codes. 0 is no bias.
  Ref bias;
  Ref bias_offsets;  // A word for each row of each head.
  int32_t multiplier;
  int32_t exponent;
  int32_t polynomial[WideSoftmax::kTerms];
  uint32_t numerator_low;
  uint32_t numerator_high;
  int32_t output_shift;
  Ref output;
  OutputCodes codes;
  Ref lines;  // Working memory: for each worker, a word for each key, in whole vectors.
};

// This file's part of STAFFA_DSP_COMMANDS.
#define STAFFA_DSP_ATTENTION_COMMANDS(X) \
  X(AppendRows, append_rows)             \
  X(Attention, attention)

}  // namespace staffa::dsp
