// Streams: reading, writing and resetting their state, and what becomes of it when a run fails.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "api/models.h"
#include "support/environment.h"
#include "support/failure.h"

namespace staffa::testing {
namespace {

using ::testing::HasSubstr;

Floats take_step(Session& session, uint32_t seed) {
  const Floats input = stream_input(seed);
  session.bind_input(0, tensor(input, Shape{1, 1, 8}));
  session.run();
  return output_of(session);
}

Floats state_of(Session& session, size_t index = 0) {
  const std::span<const float> values = elements<float>(session.read_state(index));
  return {values.begin(), values.end()};
}

TEST(State, StartsAsZerosAndIsWhatTheLastRunGave) {
  Session session(summing_stream());
  EXPECT_EQ(state_of(session), Floats(8));
  session.write_state(0, tensor(Floats(8, 4), Shape{1, 1, 8}));
  take_step(session, 1);
  Floats due = stream_input(1);
  for (float& x : due) x += 2;
  EXPECT_EQ(state_of(session), due);
  session.reset_state();
  EXPECT_EQ(state_of(session), Floats(8));
}

TEST(State, RefusesWhatDoesNotFitAndStaysAsItWas) {
  Session session(attending_stream(3));
  take_step(session, 1);
  const auto refusal = [&](const auto& values, const Shape& shape, size_t index = 0) {
    return failure_of([&] { session.write_state(index, tensor(values, shape)); });
  };
  EXPECT_THAT(refusal(Floats(32), {1, 2, 4, 4}),
              HasSubstr("state 'keys': its capacity is 3 rows, but 4 were given"));
  EXPECT_THAT(refusal(Floats(8), {1, 1, 2, 4}), HasSubstr("but float32 [1, 1, 2, 4] was given"));
  EXPECT_THAT(refusal(std::vector<int32_t>(8), {1, 2, 1, 4}), HasSubstr("but int32"));
  EXPECT_THAT(refusal(Floats(7), {1, 2, 1, 4}), HasSubstr("needs 32 bytes"));
  EXPECT_THAT(refusal(Floats(8), {1, 2, 1, 4}, 2), HasSubstr("there is no state 2"));
  EXPECT_EQ(state_of(session), stream_input(1));
  session.write_state(0, tensor(Floats(16), Shape{1, 2, 2, 4}));
  EXPECT_THAT(failure_of([&] { take_step(session, 2); }), HasSubstr("write every cache with one length"));
}

// Both kinds of stream, on the DSP with caches that nothing keeps coherent, beside the plain kernels.
class DspStream : public ::testing::TestWithParam<bool> {
 protected:
  void expect_right_step(uint32_t seed) {
    EXPECT_EQ(take_step(session_, seed), take_step(plain_, seed));
    const staffa_report& report = session_.describe();
    EXPECT_EQ(report.dsp_calls, 1);
    EXPECT_LE(report.dsp_copied_bytes, 2 * 8 * 2 + 4);
  }

  ScopedVariable incoherent_{"STAFFA_EMULATOR_INCOHERENT", "1"};
  Model model_ = quantized_stream(GetParam() ? attending_stream(6) : summing_stream());
  Session session_{model_, {.runtimes = "dsp"}};
  Session plain_{model_, {.runtimes = "reference"}};
};
INSTANTIATE_TEST_SUITE_P(, DspStream, ::testing::Bool());

TEST_P(DspStream, IsReadAndWrittenBetweenSteps) {
  expect_right_step(1);
  expect_right_step(2);
  EXPECT_EQ(state_of(session_), state_of(plain_));
  const staffa_tensor read = plain_.read_state(0);
  const Shape shape(read.shape, read.shape + read.rank);
  const Floats other(read.byte_size / sizeof(float), 0.25);
  for (Session* own : {&session_, &plain_}) own->write_state(0, tensor(other, shape));
  expect_right_step(3);
  session_.warm_up();
  expect_right_step(4);
  EXPECT_EQ(session_.describe().plans, 1);
}

TEST_P(DspStream, SharesItsModelWithOthers) {
  Session other(model_, {.runtimes = "dsp"});
  Session other_plain(model_, {.runtimes = "reference"});
  for (uint32_t step = 0; step < 4; ++step) {
    expect_right_step(step);
    EXPECT_EQ(take_step(other, 9 - step), take_step(other_plain, 9 - step));
  }
}

TEST_P(DspStream, IsLostWithTheDspUntilItIsReset) {
  Session bystander(model_, {.runtimes = "dsp"});
  take_step(bystander, 1);
  expect_right_step(1);
  {
    const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash");
    EXPECT_THAT(failure_of([&] { take_step(session_, 2); }), HasSubstr("has crashed"));
  }
  for (Session* own : {&session_, &bystander, &session_}) {
    EXPECT_THAT(failure_of([&] { take_step(*own, 2); }), HasSubstr("is lost: its device has restarted"));
    EXPECT_THAT(failure_of([&] { own->read_state(0); }), HasSubstr("Reset the state"));
  }
  for (Session* own : {&session_, &plain_}) own->reset_state();
  expect_right_step(2);
  expect_right_step(3);
}

// The DSP has made the next sum when it meets the bad index.
TEST(FailedStep, LeavesTheStateAsItWas) {
  Model model = Builder(17)
                    .input("x", STAFFA_FLOAT32, {1, 1, 8})
                    .input("place", STAFFA_INT64, {1})
                    .input("sum", STAFFA_FLOAT32, {1, 1, 8})
                    .node("Add", {"sum", "x"}, {"next"})
                    .node("Gather", {"next", "place"}, {"y"}, {{"axis", int64_t{2}}})
                    .output("y")
                    .output("next")
                    .finish();
  model.add_states({{"next", "sum"}});
  const Floats input = stream_input(1);
  std::vector<int64_t> place = {3};
  const auto bind = [&](size_t, SessionRef session) {
    session.bind_input(0, tensor(input, Shape{1, 1, 8}));
    session.bind_input(1, tensor(place, Shape{1}));
  };
  Session session(model.quantize({.sample_count = 8, .bind_sample = bind, .activation_bits = 16}),
                  {.runtimes = "dsp", .check_inputs = false});
  bind(0, session);
  session.run();
  const Floats before = state_of(session);
  place[0] = 8;
  EXPECT_THAT(failure_of([&] { session.run(); }), HasSubstr("the index 8 is out of range"));
  EXPECT_EQ(state_of(session), before);
  place[0] = 3;
  session.run();
  EXPECT_NEAR(output_of(session)[0], 2 * input[3], 1e-3);
}

TEST(FullCache, IsAnErrorThatLeavesTheStateWhole) {
  const Model model = quantized_stream(attending_stream(4));
  for (const std::string& runtime : usable({"cpu", "cpu-fp32", "dsp"})) {
    Session session(model, {.runtimes = runtime});
    for (uint32_t step = 0; step < 3; ++step) take_step(session, step);
    const std::array three = {state_of(session, 0), state_of(session, 1)};
    const Floats last = take_step(session, 3);
    const Floats keys = state_of(session);
    EXPECT_THAT(failure_of([&] { take_step(session, 4); }),
                HasSubstr("cache 'keys' is full: it holds 4 of its 4 rows"));
    session.warm_up();
    EXPECT_EQ(state_of(session), keys) << runtime;
    for (size_t i = 0; i < 2; ++i) session.write_state(i, tensor(three[i], Shape{1, 2, 3, 4}));
    EXPECT_EQ(take_step(session, 3), last) << runtime;
  }
}

}  // namespace
}  // namespace staffa::testing
