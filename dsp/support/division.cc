// The divisions that only user-defined operators need. compiler_support.cc has the skel's.
#include "division.h"

namespace {

uint64_t magnitude(int64_t x) { return x < 0 ? 0 - static_cast<uint64_t>(x) : x; }

constexpr int kFractionBits = 23;
constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7F800000;

// A finite size above zero is `digits` * 2^(exponent - 150), with the top digit at bit 23.
struct Unpacked {
  explicit Unpacked(uint32_t size)
      : digits(size & ((1U << kFractionBits) - 1)), exponent(static_cast<int>(size >> kFractionBits)) {
    const int shift = exponent > 0 ? 0 : __builtin_clz(digits) - 8;
    digits = digits << shift | 1U << kFractionBits;
    exponent = (exponent > 0 ? exponent : 1) - shift;
  }

  uint32_t digits;
  int exponent;
};

// As IEEE 754 has it, for two numbers without their signs.
uint32_t divide_sizes(uint32_t top, uint32_t bottom) {
  if (top > kInfinity || bottom > kInfinity || (top == bottom && (top == 0 || top == kInfinity)))
    return kInfinity | 1U << 22;
  if (top == kInfinity || bottom == 0) return kInfinity;
  if (top == 0 || bottom == kInfinity) return 0;
  const Unpacked a(top);
  const Unpacked b(bottom);
  const int lag = a.digits < b.digits ? 1 : 0;
  const int exponent = a.exponent - b.exponent + 127 - lag;
  if (exponent >= 255) return kInfinity;
  if (exponent < -kFractionBits - 1) return 0;
  // Two bits beyond the result's, of which the last also tells of a remainder.
  const uint64_t scaled = uint64_t{a.digits} << (kFractionBits + 2 + lag);
  const uint64_t quotient = __hexagon_udivdi3(scaled, b.digits);
  const auto sticky = static_cast<uint32_t>(quotient) | (quotient * b.digits != scaled ? 1 : 0);
  const int dropped = exponent > 0 ? 2 : 3 - exponent;
  const uint32_t rounded = (sticky + (1U << (dropped - 1)) - 1 + (sticky >> dropped & 1)) >> dropped;
  return (exponent > 0 ? static_cast<uint32_t>(exponent - 1) << kFractionBits : 0) + rounded;
}

}  // namespace

extern "C" {

uint64_t __hexagon_umoddi3(uint64_t a, uint64_t b) { return a - __hexagon_udivdi3(a, b) * b; }

int64_t __hexagon_divdi3(int64_t a, int64_t b) {
  const uint64_t size = __hexagon_udivdi3(magnitude(a), magnitude(b));
  return static_cast<int64_t>((a < 0) != (b < 0) ? 0 - size : size);
}

int64_t __hexagon_moddi3(int64_t a, int64_t b) {
  const auto size = static_cast<int64_t>(__hexagon_umoddi3(magnitude(a), magnitude(b)));
  return a < 0 ? -size : size;
}

int32_t __hexagon_divsi3(int32_t a, int32_t b) { return static_cast<int32_t>(__hexagon_divdi3(a, b)); }
int32_t __hexagon_modsi3(int32_t a, int32_t b) { return static_cast<int32_t>(__hexagon_moddi3(a, b)); }

float __hexagon_divsf3(float a, float b) {
  const auto top = __builtin_bit_cast(uint32_t, a);
  const auto bottom = __builtin_bit_cast(uint32_t, b);
  return __builtin_bit_cast(float, ((top ^ bottom) & kSign) | divide_sizes(top & ~kSign, bottom & ~kSign));
}
}
