// Functions of two elements of one type, which broadcast: Add, Sub, Mul, Div, Pow, Max, Min, PRelu, Mod (with
// the divisor's sign), FMod (with the dividend's), And, Or, Xor, ShiftLeft, ShiftRight, Equal, Less and
// LessOrEqual. Integers wrap.
#pragma once

#include "base/strided.h"
#include "ops/operator.h"

namespace staffa {

// Writes `count` results. The operands' elements lie `a_step` and `b_step` apart.
using BinaryRow = void (*)(const std::byte* a, int64_t a_step, const std::byte* b, int64_t b_step,
                           std::byte* output, int64_t count);

// Fails when the operator does not take `type`.
BinaryRow binary_row(Op op, Type type);

// A walk over the node's output, with the element strides of its first N inputs.
template <size_t N>
StridedWalk<N> broadcast_walk(const Graph& graph, const Node& node) {
  const Shape& shape = graph.output(node).shape;
  std::array<Shape, N> strides;
  std::array<std::span<const int64_t>, N> views;
  for (size_t i = 0; i < N; ++i) views[i] = strides[i] = broadcast_strides(graph.input(node, i).shape, shape);
  return {shape, views};
}

}  // namespace staffa
