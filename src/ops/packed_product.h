// PackedMatMul(x, weights) multiplies float32 rows by the transpose of a packed matrix, in integers.
//
// Each row of x is rounded to signed codes in blocks of 32: of 8 bits, or of 16. The blocks'
// scales are integers, and the row's exponent is chosen so that their sum stays below 2^15. No sum of
// products then passes 32 bits, and a block of outliers costs the others no range. A row that is not finite
// gives NaN.
//
// With weights that are for the matrix unit, the DSP may round otherwise: docs/packed-weights.md says how.
#pragma once

#include "ops/operator.h"
#include "ops/packed_matrix.h"

namespace staffa {

struct PackedProduct {
  static PackedProduct of(const Graph& graph, const Node& node);

  PackedLayout layout;
  int64_t rows;  // Of x.
  bool is_wide;
};

}  // namespace staffa
