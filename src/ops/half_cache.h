// Operators on a cache that the caller owns: an input of uint16 and any shape, which holds the bits of
// halves. They take effect in the order of their nodes.
//
// StoreHalves(x, indices, cache, earlier) rounds the rows of a float32 matrix to halves, and writes them into
// the cache, in place. Its output is their number, as int32 [1]. The node must be needed, so that number goes
// to an output of the model, or to the optional last input of a later such node. HalfMatMul(x, cache)
// multiplies [batch, heads, rows, length] by the transposes of the cache's matrices. HalfAttention(queries,
// keys, values, mask, places) attends with [batch, tokens, heads, length]. The optional mask holds halves,
// [batch, heads, tokens, positions], and is repeated along its first three axes. The optional places are
// int32, [batch, positions], and name each position's row. A position whose mask is minus infinity is not
// read, and a query that has no other gives zeros.
//
// Where the cache has fewer matrices along an axis, each serves several consecutive ones.
#pragma once

#include "ops/operator.h"

namespace staffa {

// Rows of the cache. All count elements.
struct HalfView {
  enum Axis : uint8_t { kBatch, kHeads, kRows, kLength };

  // The start of a row, for one of `batch` times `heads` matrices.
  int64_t start(int64_t in_batch, int64_t batch, int64_t head, int64_t heads, int64_t row) const {
    return offset + in_batch / (batch / shape[kBatch]) * strides[kBatch] +
           head / (heads / shape[kHeads]) * strides[kHeads] + row * strides[kRows];
  }

  int64_t offset = 0;
  Ints shape;    // Along each of the four axes. StoreHalves has one matrix.
  Ints strides;  // Along the first three.
};

struct HalfAttentionParameters {
  HalfView keys;
  HalfView values;
  float scale = 1;
};

enum HalfAttentionInput : uint8_t { kHalfKeysInput = 1, kHalfValuesInput, kHalfMaskInput, kHalfPlacesInput };
constexpr size_t kStoredCacheInput = 2;

int64_t attended_positions(const Graph& graph, const Node& attention);

// The number of rows that the node's indices may name. Nothing unless it is one of these, or a TakeRows.
std::optional<int64_t> indexed_rows(const Graph& graph, const Node& node);

}  // namespace staffa
