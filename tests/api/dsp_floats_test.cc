// Float32 on the DSP, which has only integer vectors, against the plain kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cmath>

#include "api/models.h"
#include "support/failure.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

struct FloatOperand {
  Shape shape;
  Floats values;
};

int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

constexpr std::array<float, 20> kEdges = {0,
                                          -0.0F,
                                          1,
                                          -1,
                                          FLT_MIN,
                                          -FLT_MIN,
                                          FLT_TRUE_MIN,
                                          -3 * FLT_TRUE_MIN,
                                          FLT_MIN - FLT_TRUE_MIN,
                                          FLT_MAX,
                                          -FLT_MAX,
                                          0x1p103F,
                                          0x1p-24F,
                                          1 + FLT_EPSILON,
                                          1 - FLT_EPSILON / 2,
                                          0.5F,
                                          0x1p-64F,
                                          INFINITY,
                                          -INFINITY,
                                          NAN};

class DspFloats : public ::testing::Test {
 protected:
  // `ulps` counts steps of the due result, or of `floor` where that is larger.
  static void expect_like_plain(const std::string& op, const std::vector<FloatOperand>& operands,
                                const std::map<std::string, Builder::Attribute>& attributes = {},
                                double ulps = 0, double floor = 0) {
    Builder builder(24);
    std::vector<std::string> names;
    for (const FloatOperand& operand : operands)
      builder.input(names.emplace_back("x" + std::to_string(names.size())), STAFFA_FLOAT32, operand.shape);
    const Model model =
        builder.node(op, names, {"y"}, attributes, op == "View" ? "staffa" : "").output("y").finish();
    const auto run = [&](const std::string& runtime) {
      Session session(model, {.runtimes = runtime});
      for (size_t i = 0; i < operands.size(); ++i)
        session.bind_input(i, tensor(operands[i].values, operands[i].shape));
      session.run();
      EXPECT_EQ(session.describe().dsp_calls, runtime == "dsp" ? 1 : 0);
      return output_of(session);
    };
    const Floats due = run("reference");
    const Floats got = run("dsp");
    ASSERT_EQ(got.size(), due.size());
    for (size_t i = 0; i < due.size(); ++i) {
      const bool is_same = std::bit_cast<uint32_t>(got[i]) == std::bit_cast<uint32_t>(due[i]) ||
                           (std::isnan(got[i]) && std::isnan(due[i]));
      ASSERT_TRUE(is_same || std::abs(double{got[i]} - due[i]) <
                                 ulps * FLT_EPSILON * std::max<double>(std::abs(due[i]), floor))
          << op << ": element " << i << " is " << std::hexfloat << got[i] << ", not " << due[i];
    }
  }

  Dsp dsp_;
};

TEST_F(DspFloats, ArithmeticHasIeeesBits) {
  Random random(1);
  Floats a;
  Floats b;
  for (const float first : kEdges) {
    a.insert(a.end(), kEdges.size(), first);
    b.insert(b.end(), kEdges.begin(), kEdges.end());
  }
  // Any bits, then neighbours in size, whose sums cancel and tie, and then pairs whose product is nearly
  // subnormal.
  for (int i = 0; i < 300'000; ++i) {
    const auto bits = static_cast<uint32_t>(random.between(0, UINT32_MAX));
    auto other = static_cast<uint32_t>(random.between(0, UINT32_MAX));
    if (i % 3 == 1) other = (bits + (other >> random.between(4, 31))) ^ (other << 31);
    if (i % 3 == 2) other = (0x3F800000 - (other >> 4) - bits) & (UINT32_MAX << random.between(0, 23));
    a.push_back(std::bit_cast<float>(bits));
    b.push_back(std::bit_cast<float>(other));
  }
  const Shape shape = {std::ssize(a)};
  for (const char* op : {"Add", "Sub", "Mul"}) expect_like_plain(op, {{shape, a}, {shape, b}});
}

TEST_F(DspFloats, OperandsBroadcast) {
  for (uint32_t seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape whole = {random.between(1, 3), random.between(1, 7), random.among({1, 5, 32, 33, 100})};
    std::vector<FloatOperand> operands;
    for (int side = 0; side < 2; ++side) {
      Shape shape(whole.begin() + random.among({0, 0, 1, 2, 3}), whole.end());
      for (int64_t& size : shape) size = random.one_in(4) ? 1 : size;
      operands.push_back({shape, random.reals(count_of(shape))});
    }
    expect_like_plain(std::array{"Add", "Sub", "Mul"}[seed % 3], operands);
  }
}

// e^x errs by as many steps as x has units, through the rounding of x alone.
TEST_F(DspFloats, GatesAreNearExact) {
  for (const float reach : {1e-20F, 0.1F, 1.0F, 8.0F, 80.0F}) {
    FloatOperand x{{10'001}, Random(2).reals(10'001)};
    for (float& value : x.values) value *= reach;
    expect_like_plain("Swish", {x}, {}, 6 + reach);
    expect_like_plain("Swish", {x}, {{"alpha", -0.702F}}, 6 + reach);
    // The plain kernel's 1 + tanh cancels.
    expect_like_plain("Gelu", {x}, {{"approximate", "tanh"}}, 6, reach);
  }
  expect_like_plain("Swish", {{{std::ssize(kEdges)}, Floats(kEdges.begin(), kEdges.end())}}, {}, 6, FLT_MIN);
}

TEST_F(DspFloats, RmsNormIsNearExactAtAnySize) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t rows = random.between(1, 6);
    const int64_t length = seed == 0 ? 1 << 18 : random.among({1, 31, 32, 33, 576, 4097});
    FloatOperand x{{rows, length}, random.reals(rows * length)};
    const auto exponent = static_cast<int>(random.among({-120, -40, -9, 0, 20, 70, 127}));
    for (float& value : x.values) value = std::ldexp(value, exponent);
    const float epsilon = std::array{0.0F, 1e-12F, 1e-5F, 10.0F}[seed % 4];
    expect_like_plain("RMSNormalization", {x, {{length}, random.reals(length)}}, {{"epsilon", epsilon}}, 12,
                      FLT_MIN);
  }
  const FloatOperand odd{{4, 2}, {0, 0, 1, NAN, INFINITY, 2, -3, 0}};
  for (const float epsilon : {0.0F, 1e-5F})
    expect_like_plain("RMSNormalization", {odd, {{2}, {1, 2}}}, {{"epsilon", epsilon}}, 4);
}

// Whole vectors have a kernel of their own, which takes four rows at once.
TEST_F(DspFloats, RmsNormScalesManyRows) {
  Random random(4);
  FloatOperand x{{37, 64}, random.reals(int64_t{37} * 64)};
  for (size_t i = 0; i < x.values.size(); i += 7) x.values[i] = 0;
  x.values[100] = INFINITY;
  x.values[1000] = 1e30F;
  FloatOperand scales{{64}, random.reals(64)};
  for (const float odd : {0.0F, FLT_MAX, -1e-36F, INFINITY, NAN}) {
    scales.values[14] = odd;
    expect_like_plain("RMSNormalization", {x, scales}, {{"epsilon", 1e-5F}}, 12, FLT_MIN);
  }
}

TEST_F(DspFloats, ViewsReadByStrides) {
  const auto view = [](const Shape& shape, const Shape& strides, int64_t offset) {
    return std::map<std::string, Builder::Attribute>{
        {"shape", shape}, {"strides", strides}, {"offset", offset}};
  };
  const FloatOperand x{{6, 70}, Random(3).reals(420)};
  expect_like_plain("View", {x}, view({70, 6}, {1, 70}, 0));
  expect_like_plain("View", {x}, view({2, 5, 33}, {0, 70, 2}, 75));

  const auto built = [&](int64_t offset) {
    return Builder(17)
        .input("x", STAFFA_FLOAT32, {6})
        .node("View", {"x"}, {"y"}, view({2, 2}, {1, 3}, offset), "staffa")
        .output("y")
        .finish();
  };
  EXPECT_EQ(run_once(built(1), {0, 1, 2, 3, 4, 5}, {6}, "dsp"), (Floats{1, 4, 2, 5}));
  EXPECT_THAT(failure_of([&] { built(2); }), ::testing::HasSubstr("it reads outside its input"));
}

TEST_F(DspFloats, GoToTheCpuWhenThatIsListedAndNoWeightsArePacked) {
  Session session(
      Builder(17).input("x", STAFFA_FLOAT32, {4}).node("Add", {"x", "x"}, {"y"}).output("y").finish(),
      {.runtimes = "dsp,cpu"});
  EXPECT_STREQ(session.describe().nodes[0]->runtime, "cpu");
}

}  // namespace
}  // namespace staffa::testing
