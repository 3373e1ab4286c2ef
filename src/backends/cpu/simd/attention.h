// The loops of fused attention that are compiled for each vector unit. Each serves one query.
#pragma once

#include "ops/fused_attention.h"

namespace staffa::cpu {

// One head's keys or values. The stride counts elements.
struct HeadRows {
  const std::byte* first;
  int64_t stride;
  int64_t count;
  int64_t length;
};

struct AttentionKernels {
  void (*score_floats)(const float* query, const HeadRows& keys, float* scores);
  void (*mix_floats)(const float* weights, const HeadRows& values, float* output);
  // The sums wrap.
  void (*score_codes)(const int16_t* query, const HeadRows& keys, bool is_wide, uint32_t* scores);
  // Turns scores into weights, and gives their sum. `offset` is first taken from each score.
  uint32_t (*weigh)(const FixedAttention&, int32_t query_shift, uint32_t offset, const uint16_t* bias,
                    uint32_t* scores, int64_t count);
  void (*mix_codes)(const uint32_t* weights, const HeadRows& values, bool is_wide, uint32_t* sums);
};

}  // namespace staffa::cpu
