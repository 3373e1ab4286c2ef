// The instructions of HMX, the matrix unit, that Staffa uses. Clang has no names for them, so they are
// written as words, with the numbers of the registers that it has chosen. Only a thread that has the unit's
// power vote and its lock may run any of them. docs/matrix-unit.md says what each does.
#pragma once

#include <stdint.h>

asm(R"(
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
  .set .Lhmx_r\number, \number
  .endr
)");

namespace staffa::dsp::hmx {

[[gnu::always_inline]] inline void clear_accumulators() { asm volatile(".word 0xA6E0C011" : : : "memory"); }

[[gnu::always_inline]] inline void load_table(uint32_t table) {
  asm volatile(".word 0x9200C3FE + (.Lhmx_%0 << 16)" : : "r"(table) : "memory");
}

// A tile is taken as one column of 64 positions, over which lies the next tile in memory. A shifted operand
// starts at any position of the column. Paired codes are spatial-major, and others channel-major.
template <bool kPaired, bool kShifted, bool kDeep>
struct Multiplier {
  static constexpr uint32_t kActivation = 0x92004000 + (kShifted ? 0xF0 : 0xEC) + (kPaired ? 0 : 1);
  static constexpr uint32_t kActivationRange = kShifted ? 0xFFF : 0x7FF;
  static constexpr uint32_t kWeight = 0x9200E000 + (kDeep ? 0xE8 : 0xE0);
  static constexpr uint32_t kWeightBytes = kDeep ? 2048 : 1024;

  [[gnu::always_inline]] static void once(uint32_t activations, uint32_t weights) {
    asm volatile(
        ".word %4 + (.Lhmx_%0 << 16) + (.Lhmx_%1 << 8)\n"
        ".word %5 + (.Lhmx_%2 << 16) + (.Lhmx_%3 << 8)"
        :
        : "r"(activations), "r"(kActivationRange), "r"(weights), "r"(kWeightBytes - 1), "i"(kActivation),
          "i"(kWeight)
        : "memory");
  }

  // Multiplies consecutive weights by the operands at `base` plus each of `count` offsets, which are held to
  // `limit`. The first two come apart, and it loads three beyond the last. An offset is loaded, limited and
  // added in three turns of the loop, so that one packet does all that. Clang would take two.
  [[gnu::always_inline]] static void each(uint32_t base, uint32_t first, uint32_t second,
                                          const uint32_t* others, uint32_t count, uint32_t limit,
                                          uint32_t weights) {
    uint32_t operand = 0;
    uint32_t limited = 0;
    uint32_t loaded = 0;
    uint32_t next_weights = 0;
    const uint32_t* next = nullptr;
    asm volatile(
        "{ loop0(1f, %[count]); %[operand] = add(%[base], %[first]); %[loaded] = memw(%[others] + #0); "
        "%[limited] = %[second] }\n"
        "{ %[next] = add(%[others], #4); %[next_weights] = %[weights] }\n"
        "1:\n"
        ".word %[activation_word] + (.Lhmx_%[operand] << 16) + (.Lhmx_%[range] << 8)\n"
        ".word %[weight_word] + (.Lhmx_%[next_weights] << 16) + (.Lhmx_%[weight_range] << 8)\n"
        "{ %[operand] = add(%[base], %[limited]); %[limited] = minu(%[loaded], %[limit])\n"
        "  %[loaded] = memw(%[next]++#4); %[next_weights] = add(%[next_weights], #%[weight_bytes]) }:endloop0"
        : [operand] "=&r"(operand), [limited] "=&r"(limited), [loaded] "=&r"(loaded), [next] "=&r"(next),
          [next_weights] "=&r"(next_weights)
        : [base] "r"(base), [first] "r"(first), [second] "r"(second), [others] "r"(others),
          [count] "r"(count), [limit] "r"(limit), [weights] "r"(weights), [range] "r"(kActivationRange),
          [weight_range] "r"(kWeightBytes - 1), [activation_word] "i"(kActivation),
          [weight_word] "i"(kWeight), [weight_bytes] "i"(kWeightBytes)
        : "memory", "lc0", "sa0");
  }
};

// All but kKeptByte then clear the accumulator, and make the other one current.
enum class Store : uint32_t {
  kCodes = 0xA6E0C005,      // :after:cm:sat.ub
  kLastByte = 0xA6E0C007,   // :after:cm.ub
  kKeptByte = 0xA6E0C00F,   // :after:retain:cm.ub
  kWideCodes = 0xA6E0E00A,  // :after:sat.uh = acc:2x1
};

template <Store kStore>
[[gnu::always_inline]] inline void store(uint32_t tile) {
  asm volatile(".word %2 + (.Lhmx_%0 << 16) + (.Lhmx_%1 << 8)" : : "r"(tile), "r"(0), "i"(kStore) : "memory");
}

}  // namespace staffa::dsp::hmx
