// The CPU's fixed-point loops on their own, with parameters and codes that whole layers seldom reach: ties,
// extreme zero points, and factors at the limits of each shortcut.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/requantizer.h"
#include "backends/cpu/tiers.h"
#include "ops/elementwise.h"
#include "ops/pairs.h"
#include "ops/wide.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

int32_t any_code(Random& random, bool is_wide) {
  const int64_t highest = is_wide ? UINT16_MAX : UINT8_MAX;
  return static_cast<int32_t>(random.one_in(4) ? random.among({0, 1, highest / 2 + 1, highest})
                                               : random.between(0, highest));
}

// Of up to `bits` bits. One with few bits set makes many ties.
int32_t any_multiplier(Random& random, int64_t bits) {
  const int64_t most = (int64_t{1} << bits) - 1;
  if (random.one_in(8)) return static_cast<int32_t>(most - random.between(0, 2));
  const int64_t multiplier = random.between(most / 2 + 1, most);
  const int64_t cleared = random.one_in(2) ? random.between(0, bits - 1) : 0;
  return static_cast<int32_t>(multiplier >> cleared << cleared);
}

OutputCodes any_output(Random& random, bool is_wide) {
  OutputCodes codes{any_code(random, is_wide), 0, is_wide ? UINT16_MAX : UINT8_MAX, is_wide};
  if (random.one_in(4)) codes.low = codes.zero_point;
  if (random.one_in(4)) codes.high = static_cast<int32_t>(random.between(codes.zero_point, codes.high));
  return codes;
}

template <typename Check>
void for_each_tier_and_seed(uint32_t seeds, const Check& check) {
  for (const cpu::Tier& tier : cpu::available_tiers()) {
    for (uint32_t seed = 0; seed < seeds && tier.kernels.lanes > 0 && !::testing::Test::HasFailure();
         ++seed) {
      SCOPED_TRACE(concat(tier.name, ", seed ", seed));
      Random random(seed);
      check(tier.kernels, random);
    }
  }
}

// Two operands of either width, of which the second may be one row for all.
struct CodePairs {
  static constexpr int64_t kRows = 12;
  static constexpr int64_t kColumns = 75;

  explicit CodePairs(Random& random)
      : is_wide{!random.one_in(4), !random.one_in(4), !random.one_in(4)},
        zero_points{any_code(random, is_wide[0]), any_code(random, is_wide[1])},
        output(any_output(random, is_wide[2])) {}

  template <typename Operator>
  void expect_exact(const cpu::Microkernels& kernels, Op op, const Operator& plain, Random& random) const {
    std::array<std::vector<uint16_t>, 3> memory;
    std::array<CodesOut, 3> codes{};
    for (size_t i = 0; i < codes.size(); ++i) {
      memory[i].resize(kRows * kColumns);
      codes[i] = {reinterpret_cast<uint8_t*>(memory[i].data()), is_wide[i]};
      for (int64_t k = 0; i < 2 && k < kRows * kColumns; ++k) {
        const int32_t code = any_code(random, is_wide[i]);
        // Small steps keep the result from saturating.
        codes[i].set(k, zero_points[i] + (code - zero_points[i]) / (1 << random.among({0, 0, 4, 8})));
      }
    }
    const auto bytes = [&](size_t i) { return int64_t{is_wide[i] ? 2 : 1}; };
    const auto rows = [&](size_t i) { return cpu::rows_out(codes[i].bytes, kColumns * bytes(i)); };
    cpu::Block block{
        {rows(0).to_read(), bytes(0)}, {rows(1).to_read(), bytes(1)}, rows(2), bytes(2), kRows, kColumns};
    const bool shares_row = random.one_in(2);
    if (shares_row) block.b.rows.pitch = 0;
    kernels.find_code_arithmetic(op)(block, &plain);
    for (int64_t k = 0; k < kRows * kColumns; ++k) {
      const int32_t b = codes[1][shares_row ? k % kColumns : k];
      ASSERT_EQ(codes[2][k], plain(codes[0][k], b)) << "of " << codes[0][k] << " and " << b;
    }
  }

  std::array<bool, 3> is_wide;
  std::array<int32_t, 2> zero_points;
  OutputCodes output;
};

Rescale any_rescale(Random& random, int64_t least_bits) {
  if (!random.one_in(4)) return {any_multiplier(random, random.between(least_bits, 31)), 0};
  return {any_multiplier(random, 31), static_cast<int32_t>(random.between(1, Rescale::kMaxShift))};
}

TEST(CpuArithmetic, ProductsAreExact) {
  for_each_tier_and_seed(300, [](const cpu::Microkernels& kernels, Random& random) {
    const CodePairs pairs(random);
    FixedMul mul{pairs.zero_points[0], pairs.zero_points[1], any_rescale(random, 12),
                 std::nullopt,         pairs.output,         pairs.is_wide[0] && pairs.is_wide[1] ? 1 : 0};
    if (random.one_in(2)) mul.positive = any_rescale(random, 22);
    pairs.expect_exact(kernels, Op::kFixedMul, mul, random);
  });
}

TEST(CpuArithmetic, SumsAreExact) {
  for_each_tier_and_seed(200, [](const cpu::Microkernels& kernels, Random& random) {
    const CodePairs pairs(random);
    WideAdd add{pairs.zero_points[0], pairs.zero_points[1], any_multiplier(random, 31), 0, 0, pairs.output};
    add.b_multiplier = any_multiplier(random, random.between(20, 31));
    add.shift = static_cast<int32_t>(random.between(2, WideAdd::kInputShift));
    if (random.one_in(2)) std::swap(add.a_multiplier, add.b_multiplier);
    if (random.one_in(2)) add.b_multiplier *= -1;
    pairs.expect_exact(kernels, Op::kWideAdd, add, random);
  });
}

TEST(CpuArithmetic, QuotientsAndComparisonsAreExact) {
  for_each_tier_and_seed(60, [](const cpu::Microkernels& kernels, Random& random) {
    CodePairs pairs(random);
    const auto [a_zero, b_zero] = pairs.zero_points;
    const FixedDiv div{a_zero, b_zero, any_multiplier(random, 31),
                       static_cast<int32_t>(random.between(8, 32)), pairs.output};
    pairs.expect_exact(kernels, Op::kFixedDiv, div, random);
    pairs.is_wide[2] = false;
    const FixedCompare compare{
        a_zero, b_zero, 1 << 29, any_multiplier(random, 30), random.one_in(2) ? 0 : INT32_MIN, 0};
    pairs.expect_exact(kernels, Op::kFixedCompare, compare, random);
  });
}

// The sums lie on both sides of those at which the code changes.
TEST(CpuArithmetic, SumsBecomeExactCodes) {
  static constexpr int64_t kRows = 40;
  int in_floats = 0;
  for_each_tier_and_seed(150, [&](const cpu::Microkernels& kernels, Random& random) {
    const OutputCodes output = any_output(random, random.one_in(2));
    const bool is_short = random.one_in(2);
    std::vector<Rescale> rescales(random.between(1, 40));
    for (Rescale& rescale : rescales) {
      const ShortRescale form{0, static_cast<int32_t>(random.between(1024, 2047)),
                              static_cast<int32_t>(random.between(0, 20))};
      rescale = is_short ? form.as_rescale(true, output.is_wide) : any_rescale(random, 16);
    }
    const int64_t channels = std::ssize(rescales);
    std::vector<int32_t> sums(cpu::Requantizer::term_bytes(kRows * channels) / 4);
    for (int64_t i = 0; i < kRows * channels; ++i) {
      const auto [multiplier, shift] = rescales[i % channels];
      const double steps = any_code(random, output.is_wide) - output.zero_point + 0.5;
      const double edge =
          std::ldexp(steps / multiplier, 31 - shift) + static_cast<double>(random.between(-1, 1));
      sums[i] = static_cast<int32_t>(
          std::clamp<double>(random.one_in(16) ? steps * 0x1p40 : edge, -INT32_MAX, INT32_MAX));
    }
    const cpu::Requantizer requantize(kernels, std::array{0}, 0, {}, rescales, output);
    in_floats += requantize.stage().factors != nullptr ? 1 : 0;
    std::vector<uint16_t> memory(kRows * channels);
    const CodesOut codes{reinterpret_cast<uint8_t*>(memory.data()), output.is_wide};
    requantize(reinterpret_cast<std::byte*>(sums.data()), kRows, 0, channels,
               cpu::rows_out(codes.bytes, channels * (output.is_wide ? 2 : 1)));
    for (int64_t i = 0; i < kRows * channels; ++i)
      ASSERT_EQ(codes[i], output.code(rescales[i % channels](sums[i]))) << "of " << sums[i];
  });
  EXPECT_GT(in_floats, 0);
}

}  // namespace
}  // namespace staffa::testing
