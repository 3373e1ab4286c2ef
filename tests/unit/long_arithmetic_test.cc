// The DSP's quotients and roots refine an estimate, so the hard cases lie just on either side of a whole
// result.
#include "kernels/long_arithmetic.h"

#include <gtest/gtest.h>

#include "support/random.h"

namespace staffa::testing {
namespace {

constexpr int kLongArithmeticTrials = 200000;

// A number of that many bits, and often one of the smallest or largest.
uint64_t with_bits(Random& random, int64_t bits) {
  const int64_t least = int64_t{1} << (bits - 1);
  const int64_t any = random.between(0, INT32_MAX) << 16 | random.between(0, UINT16_MAX);
  return random.among(
      {least + random.between(0, 99), 2 * least - random.between(1, 99), least + any % least});
}

TEST(LongArithmetic, QuotientsAreRoundedDown) {
  Random random(0);
  for (int trial = 0; trial < kLongArithmeticTrials; ++trial) {
    const int64_t bits = random.between(17, 47);
    const uint64_t divisor = with_bits(random, bits);
    const uint64_t quotient = with_bits(random, random.between(8, std::min<int64_t>(32, 63 - bits)));
    for (const uint64_t rest : {uint64_t{0}, divisor - 1})
      ASSERT_EQ(dsp::long_quotient(quotient * divisor + rest, divisor), quotient) << divisor << ", " << rest;
  }
}

TEST(LongArithmetic, RootsAreRoundedDown) {
  Random random(0);
  for (int trial = 0; trial < kLongArithmeticTrials; ++trial) {
    const uint64_t root = with_bits(random, 31);
    ASSERT_EQ(dsp::long_root(root * root), root);
    ASSERT_EQ(dsp::long_root(root * root + 2 * root), root);
  }
}

}  // namespace
}  // namespace staffa::testing
