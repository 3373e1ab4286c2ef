// Exact quotients and roots of 64-bit numbers. The DSP has no instruction for either, and finding a bit at a
// time takes over a hundred packets, so these refine an estimate by Newton's method.
#pragma once

#include <stdint.h>

namespace staffa::dsp {

constexpr uint32_t high_product(uint32_t a, uint32_t b) {
  return static_cast<uint32_t>(uint64_t{a} * b >> 32);
}

// Rounded down. The divisor is at least 2^16, and the quotient is below 2^32.
constexpr uint32_t long_quotient(uint64_t numerator, uint64_t divisor) {
  const int zeros = __builtin_clzll(divisor | 1 << 16);
  const auto top = static_cast<uint32_t>(divisor << zeros >> 32);
  // 2^62 / top. The straight line is off by up to 1/17, and each step squares that.
  uint32_t inverse = 0xB4B4B4B4 - high_product(top, 0x78787878);
  for (int step = 0; step < 3; ++step)
    inverse = static_cast<uint32_t>(uint64_t{inverse} * (0x80000000 - high_product(top, inverse)) >> 30);
  // Now 2^63 / top, and never too large, so that no remainder is negative.
  inverse = 2 * inverse - 8;
  uint32_t quotient = 2 * high_product(static_cast<uint32_t>(numerator >> 1 >> (63 - zeros)), inverse);
  quotient +=
      high_product(static_cast<uint32_t>((numerator - quotient * divisor) >> (48 - zeros)), inverse) >> 15;
  return quotient + (numerator - quotient * divisor >= divisor ? 1 : 0);
}

// Rounded down, for a number of 61 or 62 bits.
constexpr uint32_t long_root(uint64_t square) {
  const auto top = static_cast<uint32_t>(square >> 30);
  // 2^46 / sqrt(top). The straight line is off by up to 9%.
  uint32_t inverse = 0x88800000 - high_product(top, 0x4E000000);
  for (int step = 0; step < 3; ++step) {
    const uint32_t error = 0x30000000 - high_product(high_product(top, inverse), inverse);
    inverse = static_cast<uint32_t>(uint64_t{inverse} * error >> 29);
  }
  // As above, the estimates stay below the truth.
  inverse -= 32;
  uint32_t root = 2 * high_product(top, inverse);
  root += high_product(static_cast<uint32_t>((square - uint64_t{root} * root) >> 14), inverse) >> 16;
  return root + (square - uint64_t{root} * root > 2 * uint64_t{root} ? 1 : 0);
}

}  // namespace staffa::dsp
