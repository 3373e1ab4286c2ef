#include "ops/fixed_point.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/arithmetic.h"
#include "base/portable_math.h"
#include "ops/unary.h"
#include "passes/fixed_point_rules.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

TEST(Rescale, RoundsHalvesUp) {
  const Rescale half = make_rescale(0.5);
  EXPECT_EQ((std::vector{half(-3), half(-1), half(1), half(3)}), (std::vector{-1, 0, 1, 2}));
}

TEST(Rescale, GivesTheNearestCodeOverTheWholeRangeOfFactors) {
  Random random(1);
  const OutputCodes codes{.zero_point = 100, .low = 0, .high = 255};
  for (int trial = 0; trial < 100'000; ++trial) {
    const double factor = std::exp2(random.real(-23, 14));
    const double wanted = random.one_in(10) ? random.real(-3e9F, 3e9F) : random.real(-200, 200) / factor;
    const auto sum = static_cast<int32_t>(std::clamp<double>(wanted, INT32_MIN, INT32_MAX));
    // The multiplier is off by up to 2^-32, and the sum scales that.
    const double tolerance = 0.5 + std::abs(static_cast<double>(sum)) * std::max(1.0, 2 * factor) * 0x1p-32;
    ASSERT_NEAR(codes(make_rescale(factor)(sum)), std::clamp(sum * factor + 100, 0.0, 255.0),
                std::min(tolerance, 1.0))
        << sum << " x " << factor;
  }
}

TEST(Encoding, QuantizesAsOnnxDoes) {
  const Encoding encoding{.scales = {2}, .zero_points = {128}};
  std::vector<int32_t> codes;
  for (const float real : {1.0F, 3.0F, 5.0F, -3.0F, 1000.0F, -1000.0F, INFINITY, -INFINITY, NAN}) {
    codes.push_back(encoding.quantize(real));
  }
  EXPECT_EQ(codes, (std::vector{128, 130, 130, 126, 255, 0, 255, 0, 128}));
}

TEST(PortableExp, AgreesWithTheLibrary) {
  for (int step = 0; step < 6400; ++step) {
    ASSERT_NEAR(portable_exp(-step / 100.0) / std::exp(-step / 100.0), 1, 1e-12) << step;
  }
}

TEST(PortableMath, TabledFunctionsAgreeWithLibm) {
  using enum Op;
  for (const Op op :
       {kCelu, kElu, kErf, kExp, kGelu, kLog, kMish, kSelu, kSigmoid, kSoftplus, kSwish, kTanh, kTanhGelu}) {
    const std::string_view name = name_of(op);
    const UnaryFunction& function = *find_unary(op);
    for (int step = op == kLog ? 1 : -2000; step < 2000; ++step) {
      const double x = step * std::abs(step) / 1e5;
      double portable = 0;
      double exact = 0;
      function.portable(&x, &portable, 1, 1.5, 0.5);
      function.on_doubles(&x, &exact, 1, 1.5, 0.5);
      ASSERT_NEAR(portable, exact, 1e-11 * std::max(1.0, std::abs(exact))) << name << " of " << x;
    }
  }
}

}  // namespace
}  // namespace staffa::testing
