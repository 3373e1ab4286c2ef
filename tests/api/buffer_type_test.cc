// The forms in which a session takes its inputs and gives its outputs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "api/models.h"
#include "support/failure.h"

namespace staffa::testing {
namespace {

// The model's bits, the buffer type and the runtime.
class BufferTypes : public ::testing::TestWithParam<std::tuple<int, std::string, std::string>> {
 protected:
  template <typename Code>
  void expect_the_codes_of_a_float_run(const Model& model, Session& session) const {
    const staffa_encoding& in = *session.inputs()[0]->encoding;
    const staffa_encoding& out = *session.outputs()[0]->encoding;
    constexpr float kHighest = std::numeric_limits<Code>::max();
    std::vector<Code> codes;
    Floats reals;
    for (const float x : small_input(9)) {
      codes.push_back(static_cast<Code>(kHighest * std::abs(x)));
      reals.push_back(static_cast<float>(codes.back() - in.zero_points[0]) * in.scales[0]);
    }
    Session in_floats(model, {.runtimes = std::get<2>(GetParam()), .check_inputs = false});
    in_floats.bind_input(0, tensor(reals, small_input_shape()));
    in_floats.run();
    std::vector<Code> due;
    for (const float y : output_of(in_floats)) {
      due.push_back(static_cast<Code>(std::clamp(
          std::nearbyint(y / out.scales[0]) + static_cast<float>(out.zero_points[0]), 0.0F, kHighest)));
    }
    EXPECT_GT(std::set(due.begin(), due.end()).size(), 2U);
    session.bind_input(0, tensor(codes, small_input_shape()));
    session.run();
    EXPECT_EQ(output_of<Code>(session), due);
    session.bind_input(0, tensor(reals, small_input_shape()));
    session.run();
    EXPECT_EQ(output_of<Code>(session), due);
  }
};

TEST_P(BufferTypes, AreTheFloatsInTheEncodingThatThePortsGive) {
  const auto& [bits, type, runtime] = GetParam();
  Floats sample = small_input(1);
  for (float& x : sample) x *= 20;
  const Model model = small_network().quantize(
      {.sample_count = 1,
       .bind_sample = [&](size_t,
                          SessionRef session) { session.bind_input(0, tensor(sample, small_input_shape())); },
       .activation_bits = bits});
  // Most of UINT8's numbers lie far beyond the range, and must clip as their floats do.
  Session session(model, {.runtimes = runtime, .buffer_type = type, .check_inputs = false});
  const staffa_port& port = *session.inputs()[0];
  ASSERT_EQ(port.type, type == "TF16" ? STAFFA_UINT16 : STAFFA_UINT8);
  const auto limits = [](const staffa_encoding& codes) {
    const auto zero = static_cast<float>(codes.zero_points[0]);
    return Floats{-zero * codes.scales[0],
                  (static_cast<float>((1 << codes.bits) - 1) - zero) * codes.scales[0]};
  };
  // Zero is a code, so fewer steps move the range by up to half of one.
  EXPECT_THAT(limits(*port.encoding),
              ::testing::Pointwise(::testing::FloatNear(port.encoding->scales[0] / 2),
                                   type == "UINT8" ? Floats{0, 255} : limits(*model.inputs()[0]->encoding)));
  type == "TF16" ? expect_the_codes_of_a_float_run<uint16_t>(model, session)
                 : expect_the_codes_of_a_float_run<uint8_t>(model, session);
}

INSTANTIATE_TEST_SUITE_P(, BufferTypes,
                         ::testing::Combine(::testing::Values(8, 16),
                                            ::testing::Values("TF8", "TF16", "UINT8"),
                                            ::testing::ValuesIn(usable({"cpu", "cpu-fp32", "dsp"}))));

TEST(PlainBytes, AreRoundedAndSaturatedAlsoWhereSizesDependOnData) {
  Session session(Builder(17)
                      .input("x", STAFFA_FLOAT32, {5})
                      .input("keep", STAFFA_BOOL, {5})
                      .constant("gains", tensor(Floats{0.5F, 0.5F, -1, 2, 1}, Shape{5}))
                      .node("Mul", {"x", "gains"}, {"product"})
                      .node("Compress", {"product", "keep"}, {"y"})
                      .output("y")
                      .finish(),
                  {.buffer_type = "uint8"});
  const std::vector<uint8_t> input = {5, 7, 9, 200, 1};
  const std::vector<uint8_t> keep = {1, 1, 1, 1, 0};
  session.bind_input(0, tensor(input, Shape{5}));
  session.bind_input(1, tensor(STAFFA_BOOL, Shape{5}, keep.data(), 5));
  session.run();
  EXPECT_EQ(output_of<uint8_t>(session), (std::vector<uint8_t>{2, 4, 0, 255}));
}

TEST(SessionChoices, AreListedWhenOneIsWrong) {
  const auto creating = [](const SessionOptions& options) {
    return failure_of([&] { const Session session(small_network(), options); });
  };
  EXPECT_THAT(creating({.buffer_type = "TF4"}), ::testing::HasSubstr("ITENSOR, FLOAT, TF8, TF16, UINT8"));
  EXPECT_THAT(creating({.buffer_type = "TF16"}),
              ::testing::HasSubstr("TF16 needs an encoding, and 'x' has none"));
  EXPECT_THAT(creating({.priority = "urgent"}), ::testing::HasSubstr("low, normal, normal_high, high"));
  EXPECT_THAT(Session(small_network(), {.priority = "low"}).notes(),
              ::testing::HasSubstr("priority has no effect"));
}

}  // namespace
}  // namespace staffa::testing
