// MatMul(a, b), as NumPy's. A constant matrix `b` makes it a Conv before it gets here. IntegerMatMul
// multiplies int16 steps of up to 255 in size, and gives int32. FixedMatMul is the same on codes.
#pragma once

#include "base/strided.h"
#include "ops/fixed_point.h"

namespace staffa {

struct MatMulShape {
  static MatMulShape of(const Shape& a, const Shape& b);
  static MatMulShape of(const Graph& graph, const Node& node) {
    return of(graph.input(node, 0).shape, graph.input(node, 1).shape);
  }

  // Calls `visit(a, b, output)` with the element offsets of each pair of matrices and of their product.
  template <typename Visit>
  void for_each_matrix(const Visit& visit) const {
    const auto& row = batches.row();
    int64_t done = 0;
    batches.for_each_row([&](const auto& start) {
      for (int64_t i = 0; i < row.size; ++i, ++done) {
        visit((start[0] + i * row.strides[0]) * rows * depth,
              (start[1] + i * row.strides[1]) * depth * columns, done * rows * columns);
      }
    });
  }

  int64_t rows;
  int64_t depth;
  int64_t columns;
  Shape batch;
  StridedWalk<2> batches;
  Shape output;
};

// An operand's axes before those of its matrix.
Shape batch_axes(const Shape& operand);

struct FixedMatMulParameters {
  Rescale rescale;
  int32_t drop;  // The bits that a sum loses to fit in 32: up to 8 for each 16-bit operand.
};

struct FixedMatMul {
  static FixedMatMul of(const Graph& graph, const Node& node);

  int32_t code(int64_t sum) const { return output.code(rescale(static_cast<int32_t>(sum >> drop))); }

  MatMulShape shape;
  int32_t a_zero_point;
  int32_t b_zero_point;
  Rescale rescale;
  OutputCodes output;
  int32_t drop;
};

}  // namespace staffa
