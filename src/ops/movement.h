// Operators that move elements of any type without changing them, with ONNX's attributes:
// Identity, Reshape(x, shape), Flatten, Transpose and Concat.
#pragma once

#include "ops/operator.h"

namespace staffa {

// For each output axis of a Transpose, the input axis that it is.
Ints transpose_order(const Graph& graph, const Node& node);

Shape permuted(const Shape& shape, const Ints& order);

// A Concat's output as `rows` rows, to each of which every input gives `row_bytes[input]` bytes.
struct ConcatRows {
  static ConcatRows of(const Graph& graph, const Node& node);

  int64_t rows;
  std::vector<int64_t> row_bytes;
};

std::vector<Operator> movement_operators();

}  // namespace staffa
