// FusedAttention(queries, keys, values, bias, key cache?, value cache?, length?) gives
// softmax(scale * queries * keys' + bias) * values, and never holds more than one query's scores.
//
// The queries are [heads, rows, depth]: those that share a head of keys are rows of one matrix. Without
// caches, the keys are [heads, count, depth], and so are the values. With them, the keys are [count, heads *
// depth]. The node first WRITES them into their cache, [capacity, heads * depth], from row `length` on, and
// then reads the cache up to their end. A bias of rank 0 is none. FixedAttention is the same on codes.
#pragma once

#include <algorithm>

#include "ops/normalization.h"

namespace staffa {

struct FusedAttentionParameters {
  float scale = 1;
  Shape scores;  // The bias broadcasts to this regrouping of the rows. Its last size is the most keys.
  // If not 0, each run of this many rows is causal: its first row sees the `past` keys, or those that were in
  // the cache, and one more.
  int64_t causal_queries = 0;
  int64_t past = 0;
};

struct AttentionShape {
  enum Input : uint8_t { kQueries, kKeys, kValues, kBias, kKeyCache, kValueCache, kLength };
  // Where the keys or the values lie, in elements of that input.
  struct Rows {
    Input input;
    int64_t depth;
    int64_t head_stride;
    int64_t stride;
  };

  static AttentionShape of(const Graph& graph, const Node& node);
  // Writes the new keys and values into their caches. Gives the number of keys that come before the queries.
  int64_t append(const Operands& operands) const;
  int64_t visible(int64_t row, int64_t before) const {
    const int64_t all = has_caches ? before + fresh : most_keys;
    return causal_queries > 0 ? std::min(all, before + row % causal_queries + 1) : all;
  }

  int64_t heads;
  int64_t rows;
  Rows keys;
  Rows values;
  bool has_caches;
  int64_t fresh;  // The rows that a run adds to the caches, and the bytes of each.
  std::array<int64_t, 2> row_bytes;
  int64_t most_keys;
  int64_t causal_queries;
  int64_t past;
  Ints bias_offsets;  // For each row of each head. Empty without a bias.
};

// docs/fixed-point.md gives the steps. A logit counts halvings, with 16 bits of fraction.
struct FixedAttention : FusedAttentionParameters {
  static constexpr int64_t kMostKeys = 1 << 14;
  static constexpr int64_t kDeepest = 512;
  static constexpr int32_t kBiasZeroPoint = 3 << 14;
  static constexpr int32_t kLargestLogit = 1 << 29;
  static constexpr int32_t kTotalDrop = 14;

  // A step is 1/256 of a halving, and code 0 hides its key.
  static Encoding bias_encoding();

  // A query's steps lose this many bits, so that its products with any key add up within 32.
  static int32_t query_shift(int32_t sum_of_sizes, int64_t depth) {
    int32_t shift = 0;
    while ((sum_of_sizes >> shift) + depth > INT16_MAX) ++shift;
    return shift;
  }

  struct Logits {
    int32_t operator()(int32_t score) const {
      const int32_t scaled = multiply_q31(std::clamp(score, -limit, limit) * (1 << left), multiplier);
      return std::clamp(scaled >> right, -kLargestLogit, kLargestLogit);
    }

    int32_t limit;
    int32_t left;
    int32_t multiplier;
    int32_t right;
  };
  Logits logits(int32_t query_shift) const {
    const int32_t left = std::clamp(exponent + query_shift, 0, 30);
    return {INT32_MAX >> left, left, multiplier, std::clamp(-exponent - query_shift, 0, 31)};
  }

  static int32_t biased(int32_t logit, int32_t bias) {
    return bias == 0 ? -2 * kLargestLogit : logit + (bias - kBiasZeroPoint) * 256;
  }

  // 2^30, halved `distance` times.
  static int32_t power(int32_t distance) {
    int32_t value = 0;
    for (const int32_t term : WideSoftmax::kPolynomial)
      value = multiply_q31(value, (distance & 0xFFFF) << 15) + term;
    return value >> std::min(distance >> 16, 31);
  }

  // What turns powers into weights whose sum has 16 bits, however they are rounded.
  static int32_t weight_factor(int32_t total, int64_t count) {
    return static_cast<int32_t>(((UINT16_MAX - count / 2 - 1) << (31 - kTotalDrop)) / (total + count));
  }

  int32_t mean_factor(uint32_t weights) const { return static_cast<int32_t>(numerator / weights); }
  int32_t code(uint32_t sum, uint32_t weights, int32_t factor) const {
    const auto centred = static_cast<int32_t>((sum >> 1) - (value_zero_point * weights >> 1));
    return output.code(rounded_shift(multiply_q31(centred, factor), output_shift));
  }

  int32_t query_zero_point = 0;
  int32_t key_zero_point = 0;
  int32_t value_zero_point = 0;
  int32_t multiplier = 0;  // A score's step is multiplier * 2^(exponent - 31) steps of a logit.
  int32_t exponent = 0;
  int64_t numerator = 0;
  int32_t output_shift = 0;
  OutputCodes output{};
};

// Gives the query's shift.
int32_t shift_query(const FixedAttention& attention, CodesIn query, std::span<int16_t> steps);

std::vector<Operator> fused_attention_operators();

}  // namespace staffa
