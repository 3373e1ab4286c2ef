#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <future>

#include "api/models.h"
#include "support/failure.h"

namespace staffa::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

class OnEachRuntime : public ::testing::TestWithParam<std::string> {
 protected:
  Floats expected(const Floats& x, int64_t batch = 1) const {
    return run_once(model, x, small_input_shape(batch), "reference");
  }

  Model model = quantized_small_network(-1);
  Session session{model, {.runtimes = GetParam()}};
  Shape shape = small_input_shape();
  Floats input = small_input(1);
};

TEST_P(OnEachRuntime, RunsWhereItWasAsked) {
  session.bind_input(0, tensor(input, shape));
  session.run();
  EXPECT_EQ(output_of(session), expected(input));
  const staffa_report& report = session.profile();
  for (const staffa_node_report* node : std::span(report.nodes, report.node_count)) {
    EXPECT_TRUE(node->is_conversion != 0 || (node->runtime == GetParam() && node->is_fixed_point != 0))
        << node->name;
  }
  EXPECT_EQ(report.macs, 8 * 6 * 5 * 27 + 60 * 7);
  EXPECT_EQ(report.dsp_calls, GetParam() == "dsp" ? 1 : 0);
  EXPECT_EQ(session.notes().find("QEMU") != std::string::npos, GetParam() == "dsp");
  EXPECT_EQ(output_of(session), expected(input));
}

TEST_P(OnEachRuntime, ReadsAndWritesTheCallersMemoryInEveryRun) {
  Floats output(7);
  session.bind_input(0, tensor(input, shape));
  session.bind_output(0, tensor(output, Shape{1, 7}));
  for (const uint32_t seed : {4, 5}) {
    std::ranges::copy(small_input(seed), input.begin());
    session.run();
    EXPECT_EQ(output, expected(input));
  }
}

TEST_P(OnEachRuntime, FollowsByteStrides) {
  // Channels last, with a gap after each pixel, and at an odd address.
  const Shape strides = {0, 4, 6 * 14, 14};
  std::vector<char> pixels(1 + 8 * 6 * 14);
  for (size_t i = 0; i < input.size(); ++i) {
    std::memcpy(&pixels[1 + i / 48 * 4 + i % 48 * 14], &input[i], sizeof(float));
  }
  staffa_tensor view = tensor(STAFFA_FLOAT32, shape, &pixels[1], pixels.size() - 1);
  view.byte_strides = strides.data();
  session.bind_input(0, view);

  Floats spaced(14, -99);
  const Shape output_shape = {1, 7};
  const Shape output_strides = {56, 8};
  view = tensor(spaced, output_shape);
  view.byte_strides = output_strides.data();
  session.bind_output(0, view);
  session.run();

  Floats due;
  for (const float value : expected(input)) due.insert(due.end(), {value, -99});
  EXPECT_EQ(spaced, due);
}

TEST_P(OnEachRuntime, TakesAndGivesCodes) {
  const staffa_encoding& in = *session.inputs()[0]->encoding;
  const staffa_encoding& out = *session.outputs()[0]->encoding;
  std::vector<uint8_t> codes;
  codes.reserve(input.size());
  for (const float x : input) {
    codes.push_back(
        static_cast<uint8_t>(std::clamp<long>(std::lrint(x / in.scales[0]) + in.zero_points[0], 0, 255)));
  }
  session.bind_input(0, tensor(codes, shape));
  session.bind_output(0, tensor(STAFFA_UINT8, {}, nullptr, 0));
  session.run();
  Floats reals;
  for (const uint8_t code : output_of<uint8_t>(session)) {
    reals.push_back(static_cast<float>(code - out.zero_points[0]) * out.scales[0]);
  }
  EXPECT_EQ(reals, expected(input));
}

TEST_P(OnEachRuntime, ServesMoreShapesThanItKeepsPlansFor) {
  for (const int64_t batch : {1, 2, 3, 4, 5, 6, 1, 0, 6}) {
    const Floats x = small_input(batch, batch);
    session.bind_input(0, tensor(x, small_input_shape(batch)));
    session.run();
    EXPECT_EQ(output_of(session), expected(x, batch));
    EXPECT_EQ(session.output(0).shape[0], batch);
  }
}

TEST_P(OnEachRuntime, GivesChosenTensorsInTheModelsLayout) {
  Session chosen(model, {.runtimes = GetParam(), .outputs = {"flat", "pool", "y"}});
  chosen.bind_input(0, tensor(input, shape));
  chosen.run();
  EXPECT_THAT(std::span(chosen.output(1).shape, 4), ElementsAre(1, 5, 4, 3));
  EXPECT_EQ(output_of(chosen, 0), output_of(chosen, 1));
  EXPECT_EQ(output_of(chosen, 2), expected(input));
}

TEST_P(OnEachRuntime, RunsSessionsOnSeveralThreadsAtOnce) {
  std::vector<std::future<Floats>> results;
  results.reserve(6);
  for (uint32_t seed = 0; seed < 6; ++seed) {
    results.push_back(std::async(
        std::launch::async, [&, seed] { return run_once(model, small_input(seed), shape, GetParam()); }));
  }
  for (uint32_t seed = 0; seed < 6; ++seed) EXPECT_EQ(results[seed].get(), expected(small_input(seed)));
}

INSTANTIATE_TEST_SUITE_P(, OnEachRuntime, ::testing::ValuesIn(usable({"reference", "cpu", "dsp"})),
                         [](const auto& test) { return test.param; });

TEST(Session, OutlivesItsModel) {
  Session session(small_network());
  const Floats input = small_input(1);
  session.bind_input(0, tensor(input, small_input_shape()));
  session.run();
  EXPECT_EQ(output_of(session), run_once(small_network(), input, small_input_shape()));
}

TEST(Session, GivesATensorThatOptimisingFusedAway) {
  Session session(small_network(), {.outputs = {"conv", "relu"}});
  const Floats input = small_input(1);
  session.bind_input(0, tensor(input, small_input_shape()));
  session.run();
  Floats conv = output_of(session, 0);
  EXPECT_LT(std::ranges::min(conv), 0);
  for (float& value : conv) value = std::max(value, 0.0F);
  EXPECT_EQ(output_of(session, 1), conv);
}

TEST(Session, TakesItsOwnResultAsTheNextInput) {
  Session session(
      Builder(17).input("x", STAFFA_FLOAT32, {2, 2}).node("Transpose", {"x"}, {"y"}).output("y").finish());
  const Floats input = {1, 2, 3, 4};
  session.bind_input(0, tensor(input, Shape{2, 2}));
  session.run();
  EXPECT_THAT(output_of(session), ElementsAre(1, 3, 2, 4));
  session.bind_input(0, session.output(0));
  session.run();
  EXPECT_THAT(output_of(session), ElementsAreArray(input));
}

TEST(Session, NamesWhatWasDueAndWhatCame) {
  Session session(small_network());
  Floats input = small_input(1);
  const auto binding = [&](const staffa_tensor& view) {
    return failure_of([&] { session.bind_input(0, view); });
  };
  EXPECT_THAT(binding(tensor(input, Shape{1, 8, 6, 3})),
              AllOf(HasSubstr("'x'"), HasSubstr("[1, 3, 8, 6]"), HasSubstr("[1, 8, 6, 3]"),
                    HasSubstr("(0, 3, 1, 2)")));
  EXPECT_THAT(binding(tensor(input, Shape{3, 8, 6})), HasSubstr("Add the batch axis"));
  EXPECT_THAT(binding(tensor(std::vector<int32_t>(144), small_input_shape())),
              HasSubstr("must be float32, but int32"));
  EXPECT_THAT(binding(tensor(Floats(143), small_input_shape())),
              HasSubstr("needs 576 bytes, but its buffer has 572"));
  EXPECT_THAT(failure_of([&] { session.bind_input(1, tensor(input, small_input_shape())); }),
              HasSubstr("no input 1"));
  EXPECT_THAT(failure_of([&] { session.run(); }), HasSubstr("input 'x' has no data"));
  EXPECT_THAT(failure_of([&] { session.output(0); }), HasSubstr("run it first"));

  session.bind_input(0, tensor(input, small_input_shape()));
  Floats output(6);
  session.bind_output(0, tensor(output, Shape{1, 6}));
  EXPECT_THAT(failure_of([&] { session.run(); }), HasSubstr("has shape [1, 7], but its buffer has [1, 6]"));
}

TEST(Session, SaysWhyEachNodeIsNotOnTheDsp) {
  Session session(small_network(), {.runtimes = "dsp"});
  const staffa_report& report = session.describe();
  for (const staffa_node_report* node : std::span(report.nodes, report.node_count)) {
    EXPECT_EQ(node->runtime, nullptr);
    if (node->is_conversion == 0) {
      EXPECT_THAT(node->reason, HasSubstr("not on dsp: it computes in float32"));
    }
  }
  EXPECT_THAT(failure_of([&] { session.prepare(); }), HasSubstr("staffa quantize MODEL --calibration"));
}

}  // namespace
}  // namespace staffa::testing
