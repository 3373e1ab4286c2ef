// Arithmetic on sizes that come from a command, which may hold anything.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

// A number of bytes that sticks at a value beyond any region, where it would overflow.
class Size {
 public:
  static constexpr uint32_t kTooLarge = 1U << 31;

  Size(uint64_t value) : value_(value < kTooLarge ? static_cast<uint32_t>(value) : kTooLarge) {}
  uint32_t value() const { return value_; }
  friend Size operator+(Size a, Size b) { return uint64_t{a.value_} + b.value_; }
  friend Size operator*(Size a, Size b) { return uint64_t{a.value_} * b.value_; }

 private:
  uint32_t value_;
};

inline Size whole_vectors(Size bytes) { return Size(vectors_for(bytes.value())) * kVectorBytes; }

inline Size bytes_of(Size codes, uint32_t is_wide) { return codes * code_bytes(is_wide); }
inline Size chunks_of(Size codes) { return chunks_for(codes.value()); }

// From the start of the first of `count` items to the end of the last.
inline Size extent(Size count, uint32_t stride, Size item) { return Size(count.value() - 1) * stride + item; }

}  // namespace staffa::dsp
