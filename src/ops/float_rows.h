// Operators on rows of float32, in the forms that a language model gives the DSP.
//
// GatedProduct(x, y) is x * sigmoid(x) * y. The DSP gives it to within (8 + |x|) / 10000 of itself, and gives
// NaN where an operand is not finite.
// TakeRows(x, indices) picks rows of a matrix by int32 indices, none of which is negative.
// RotatePairs(x, turns) rotates pairs of numbers in the rows of x, [batch, tokens, heads, length]. The turns
// are int32, [tokens, 2, pairs]: cosines and then sines, times 2^28. A pair that is not finite gives NaN.
// MaskedSoftmax(x, mask) is the softmax of x * scale + mask, along the rows of [batch, heads, tokens,
// length]. The mask is optional, has float32 or the bits of halves, and is repeated along its first three
// axes.
#pragma once

#include "ops/operator.h"

namespace staffa {

struct RotatePairsParameters {
  int64_t first = 0;  // The element where the pairs start. Those outside them are copied.
  bool is_interleaved =
      false;  // A pair is two neighbours. Otherwise all first numbers come before all second.
};

struct MaskedSoftmaxParameters {
  float scale = 1;
};

// A mask's rows, for those of a tensor of [batch, heads, tokens, length].
class RepeatedMask {
 public:
  // Fails unless the mask suits that shape.
  RepeatedMask(const Value& mask, const Shape& shape);

  // Adds one row to `terms`.
  void add_row(const std::byte* mask, int64_t in_batch, int64_t head, int64_t token,
               std::span<double> terms) const;

 private:
  Shape shape_;
  bool has_halves_;
};

// Each becomes its share of their powers of e. All become zeros if `allows_none` and all are minus infinity.
void soften(std::span<double> terms, bool allows_none);

float from_half_bits(uint16_t bits);

// Fails unless the index names one of `rows`.
int64_t checked_row(int64_t index, int64_t rows);

}  // namespace staffa
