// The routines that clang calls on its own. Hexagon has no compiler-rt, and a device may not export them.
// The emulator's loader links this file too.
#include <stddef.h>
#include <stdint.h>

namespace {

using Word [[gnu::may_alias]] = uint32_t;

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

// Its time grows with the bits of the quotient.
template <typename T>
Division<T> divide(T numerator, T denominator) {
  if (denominator == 0 || numerator < denominator) return {0, numerator};
  T quotient = 0;
  for (int bit = __builtin_clzg(denominator) - __builtin_clzg(numerator); bit >= 0; --bit) {
    const bool fits = numerator >= denominator << bit;
    if (fits) numerator -= denominator << bit;
    quotient = quotient * 2 + (fits ? 1 : 0);
  }
  return {quotient, numerator};
}

}  // namespace

extern "C" {

uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) { return divide(a, b).quotient; }
uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) { return divide(a, b).remainder; }
uint64_t __hexagon_udivdi3(uint64_t a, uint64_t b) { return divide(a, b).quotient; }

void* memcpy(void* to, const void* from, size_t count) {
  // Most calls copy a struct of words.
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | count) % sizeof(Word) == 0) {
    for (size_t i = 0; i < count / sizeof(Word); ++i) {
      static_cast<Word*>(to)[i] = static_cast<const Word*>(from)[i];
    }
    return to;
  }

  for (size_t i = 0; i < count; ++i) static_cast<uint8_t*>(to)[i] = static_cast<const uint8_t*>(from)[i];
  return to;
}

void* __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void* to, const void* from, size_t count) {
  return memcpy(to, from, count);
}

void* memset(void* to, int value, size_t count) {
  for (size_t i = 0; i < count; ++i) static_cast<uint8_t*>(to)[i] = static_cast<uint8_t>(value);
  return to;
}
}
