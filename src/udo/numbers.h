// Numbers in the interface's data types. Fixed point follows TensorFlow's rule: a range, with zero on a code.
#pragma once

#include "graph/encoding.h"
#include "udo/vocabulary.h"

namespace staffa::udo {

using Range = SnpeUdo_TFQuantize_t;

// Unsigned codes of 4 to 32 bits.
struct Grid {
  // The one of `bits` that spans a per-tensor encoding.
  static Grid spanning(const Encoding& encoding, int bits);
  static Grid spanning(double low, double high, int bits);
  static Grid of(const Range& range, int bits);

  Range range() const;
  // For up to 16 bits. Codes of 4 bits lie in bytes, so their limit is not part of it.
  Encoding encoding() const;
  uint32_t encode(double real) const;
  float decode(uint32_t code) const {
    return static_cast<float>(step * static_cast<double>(code - zero_point));
  }

  int bits;
  double step;
  int64_t zero_point;
};

struct Numbers {
  Tensor elements;
  std::optional<Range> range;
};

// A constant as `type`, or as codes if `bits` is not 0. Fails on a number that an integer type cannot hold.
Numbers convert_constant(const Tensor& stored, const std::optional<Encoding>& encoding, DataType type,
                         int bits);

}  // namespace staffa::udo
