// The inner loops of the dense convolution. Each step multiplies four codes of every window by a vector of
// weights for each 32 outputs, and fetches codes to L1 for a later step.
//
// The common tiles are written in assembly, since clang gives a `dcfetch` a packet of its own. There each
// packet has two multiplies, and a register is loaded two packets or more before they read it.
#pragma once

#include "kernels/hvx.h"

namespace staffa::dsp {

// Of the table that the loops follow. It has one more, whose offset is 0.
struct alignas(uint64_t) Step {
  uint32_t offset;  // Of the step's codes in a window.
  uint32_t
      ahead;  // From the first of four windows to codes that one of them, or of the next four, soon needs.
};

// A multiply for each of two windows.
#define STAFFA_TWO(w, a, b)                                                                     \
  "{ %[s" #a #w "].uw += vrmpy(%[w" #w "].ub, %[c" #a "].ub); %[s" #b #w "].uw += vrmpy(%[w" #w \
  "].ub, %[c" #b "].ub);"
#define STAFFA_NEXT_CODES(a, b) \
  "%[c" #a "] = memw(%[p" #a "] + %L[step] << #0); %[c" #b "] = memw(%[p" #b "] + %L[step] << #0) }"
#define STAFFA_WEIGHTS(w) "%[w" #w "] = vmem(%[weights]++#1);"
#define STAFFA_SUM(p, v) [s##p##v] "+v"(sums[(p) * kVectors + (v)])
#define STAFFA_FOUR_SUMS(v, a, b, c, d) STAFFA_SUM(a, v), STAFFA_SUM(b, v), STAFFA_SUM(c, v), STAFFA_SUM(d, v)
#define STAFFA_CODES(i, j, k, l) \
  [c##i] "+&r"(codes[i]), [c##j] "+&r"(codes[j]), [c##k] "+&r"(codes[k]), [c##l] "+&r"(codes[l])
#define STAFFA_WINDOWS(a, b, c, d) \
  [p##a] "r"(windows[a]), [p##b] "r"(windows[b]), [p##c] "r"(windows[c]), [p##d] "r"(windows[d])
#define STAFFA_STATE [weights] "+&r"(weights), [table] "+&r"(table), [step] "=&r"(step), [ahead] "=&r"(ahead)

template <uint32_t kPixels, uint32_t kVectors>
[[gnu::always_inline]] inline void multiply_in_assembly(const Vector* weights, const Step* table,
                                                        uint32_t steps, const uint8_t* const* windows,
                                                        Vector* sums) {
  // The first step's offset is 0. The loops load its last vector of weights themselves.
  uint32_t codes[kPixels];
#pragma unroll
  for (uint32_t p = 0; p < kPixels; ++p) codes[p] = *reinterpret_cast<const uint32_t*>(windows[p]);
  Vector w[kVectors];
#pragma unroll
  for (uint32_t v = 0; v + 1 < kVectors; ++v) w[v] = *weights++;
  ++table;
  uint64_t step = 0;
  uint32_t ahead = 0;
  // clang-format off
  if constexpr (kVectors == 4) {
    asm("loop0(1f, %[steps])\n.falign\n1:\n"
        STAFFA_TWO(0, 0, 1) STAFFA_WEIGHTS(3) "%[step] = memd(%[table]++#8) }\n"
        STAFFA_TWO(0, 2, 3) STAFFA_WEIGHTS(0) "}\n"
        STAFFA_TWO(1, 0, 1) "%[ahead] = add(%[p0], %H[step]); dcfetch(%[table] + #64) }\n"
        STAFFA_TWO(1, 2, 3) STAFFA_WEIGHTS(1) "}\n"
        STAFFA_TWO(2, 0, 1) "dcfetch(%[ahead]) }\n"
        STAFFA_TWO(2, 2, 3) STAFFA_WEIGHTS(2) "}\n"
        STAFFA_TWO(3, 0, 1) STAFFA_NEXT_CODES(0, 1) "\n"
        STAFFA_TWO(3, 2, 3) STAFFA_NEXT_CODES(2, 3) ":endloop0"
        : STAFFA_FOUR_SUMS(0, 0, 1, 2, 3), STAFFA_FOUR_SUMS(1, 0, 1, 2, 3), STAFFA_FOUR_SUMS(2, 0, 1, 2, 3),
          STAFFA_FOUR_SUMS(3, 0, 1, 2, 3), STAFFA_CODES(0, 1, 2, 3), STAFFA_STATE,
          [w0] "+&v"(w[0]), [w1] "+&v"(w[1]), [w2] "+&v"(w[2]), [w3] "=&v"(w[3])
        : STAFFA_WINDOWS(0, 1, 2, 3), [steps] "r"(steps)
        : "lc0", "sa0");
  } else if constexpr (kVectors == 3) {
    asm("loop0(1f, %[steps])\n.falign\n1:\n"
        STAFFA_TWO(0, 0, 1) STAFFA_WEIGHTS(2) "%[step] = memd(%[table]++#8) }\n"
        STAFFA_TWO(0, 2, 3) STAFFA_WEIGHTS(0) "dcfetch(%[table] + #64) }\n"
        STAFFA_TWO(1, 0, 1) "%[ahead] = add(%[p0], %H[step]) }\n"
        STAFFA_TWO(1, 2, 3) STAFFA_WEIGHTS(1) "dcfetch(%[ahead]) }\n"
        STAFFA_TWO(2, 0, 1) STAFFA_NEXT_CODES(0, 1) "\n"
        STAFFA_TWO(2, 2, 3) STAFFA_NEXT_CODES(2, 3) ":endloop0"
        : STAFFA_FOUR_SUMS(0, 0, 1, 2, 3), STAFFA_FOUR_SUMS(1, 0, 1, 2, 3), STAFFA_FOUR_SUMS(2, 0, 1, 2, 3),
          STAFFA_CODES(0, 1, 2, 3), STAFFA_STATE, [w0] "+&v"(w[0]), [w1] "+&v"(w[1]), [w2] "=&v"(w[2])
        : STAFFA_WINDOWS(0, 1, 2, 3), [steps] "r"(steps)
        : "lc0", "sa0");
  } else {
    asm("loop0(1f, %[steps])\n.falign\n1:\n"
        STAFFA_TWO(0, 0, 1) STAFFA_WEIGHTS(1) "%[step] = memd(%[table]++#8) }\n"
        STAFFA_TWO(0, 2, 3) "%[ahead] = add(%[p0], %H[step]); dcfetch(%[table] + #64) }\n"
        STAFFA_TWO(0, 4, 5) "%[ahead] = add(%[p4], %H[step]); dcfetch(%[ahead]) }\n"
        STAFFA_TWO(0, 6, 7) STAFFA_WEIGHTS(0) "dcfetch(%[ahead]) }\n"
        STAFFA_TWO(1, 0, 1) STAFFA_NEXT_CODES(0, 1) "\n"
        STAFFA_TWO(1, 2, 3) STAFFA_NEXT_CODES(2, 3) "\n"
        STAFFA_TWO(1, 4, 5) STAFFA_NEXT_CODES(4, 5) "\n"
        STAFFA_TWO(1, 6, 7) STAFFA_NEXT_CODES(6, 7) ":endloop0"
        : STAFFA_FOUR_SUMS(0, 0, 1, 2, 3), STAFFA_FOUR_SUMS(0, 4, 5, 6, 7), STAFFA_FOUR_SUMS(1, 0, 1, 2, 3),
          STAFFA_FOUR_SUMS(1, 4, 5, 6, 7), STAFFA_CODES(0, 1, 2, 3), STAFFA_CODES(4, 5, 6, 7), STAFFA_STATE,
          [w0] "+&v"(w[0]), [w1] "=&v"(w[1])
        : STAFFA_WINDOWS(0, 1, 2, 3), STAFFA_WINDOWS(4, 5, 6, 7), [steps] "r"(steps)
        : "lc0", "sa0");
  }
  // clang-format on
}

#undef STAFFA_TWO
#undef STAFFA_NEXT_CODES
#undef STAFFA_WEIGHTS
#undef STAFFA_SUM
#undef STAFFA_FOUR_SUMS
#undef STAFFA_CODES
#undef STAFFA_WINDOWS
#undef STAFFA_STATE

// With `kPaired`, two steps' codes come in one aligned load.
template <uint32_t kPixels, uint32_t kVectors, bool kPaired>
[[gnu::always_inline]] inline void multiply(const Vector* weights, const Step* table, uint32_t steps,
                                            const uint8_t* const* windows, Vector* sums) {
  if constexpr (kPixels * kVectors >= 12) {
    multiply_in_assembly<kPixels, kVectors>(weights, table, steps, windows, sums);
  } else {
    constexpr uint32_t kTogether = kPaired ? 2 : 1;
    __builtin_assume(steps >= kTogether);
#pragma nounroll
    for (uint32_t left = steps / kTogether; left > 0;
         --left, table += kTogether, weights += kTogether * kVectors) {
      const Step step = *table;
#pragma unroll
      for (uint32_t p = 0; p < kPixels; ++p) {
        const uint64_t codes = kPaired ? *reinterpret_cast<const uint64_t*>(windows[p] + step.offset)
                                       : *reinterpret_cast<const uint32_t*>(windows[p] + step.offset);
#pragma unroll
        for (uint32_t i = 0; i < kTogether * kVectors; ++i) {
          Vector& sum = sums[p * kVectors + i % kVectors];
          sum =
              Q6_Vuw_vrmpyacc_VuwVubRub(sum, weights[i], static_cast<int32_t>(codes >> (i / kVectors * 32)));
        }
      }
#pragma unroll
      for (uint32_t p = 0; p + 4 <= kPixels; p += 4) fetch_to_l1(windows[p] + step.ahead);
    }
  }
}

}  // namespace staffa::dsp
