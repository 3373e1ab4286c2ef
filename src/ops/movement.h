// The primitive operators that move elements of any type without changing them: Transpose, Concat and
// Rearrange. MoveAxis(x) is the Transpose that takes one axis to another place.
#pragma once

#include "ops/operator.h"

namespace staffa {

// For each output axis of a Transpose, the input axis that it is.
Ints transpose_order(const Graph& graph, const Node& node);

Shape permuted(const Shape& shape, const Ints& order);

// 0 to count - 1.
Ints first_integers(size_t count);

// What Rearrange(x) copies. It is the one strided copy behind slices, tiles, broadcasts and shuffles, and is
// stated axis by axis, so that it holds in any layout. The output has the input's rank.
struct Rearrangement {
  // An output axis is the product of its factors, the first outermost. Each walks along one input axis.
  struct Factor {
    int64_t to_axis;
    int64_t size;
    int64_t from_axis;
    int64_t step;

    bool operator==(const Factor&) const = default;
  };

  // A copy of all of a tensor: one factor for each axis.
  static Rearrangement whole(const Shape& shape);

  bool operator==(const Rearrangement&) const = default;

  // The same copy, once each axis `a` of both tensors has moved to `new_places[a]`.
  Rearrangement renumbered(const Ints& new_places) const;
  // Writes a Rearrange, unless it would copy all of `x` as it is.
  ValueId emit(Emitter& emitter, ValueId x) const;

  Ints starts;  // In each input axis.
  std::vector<Factor> factors;
};

// A Concat's output as `rows` rows, to each of which every input gives `row_bytes[input]` bytes.
struct ConcatRows {
  static ConcatRows of(const Graph& graph, const Node& node);

  int64_t rows;
  std::vector<int64_t> row_bytes;
};

// The kernel of every operator whose output has the bytes of its input.
Kernel prepare_alias(const Graph& graph, const Node& node);

}  // namespace staffa
