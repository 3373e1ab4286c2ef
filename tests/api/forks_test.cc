// A forked child gets right results, and does its parent no harm.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "api/models.h"

namespace staffa::testing {
namespace {

// The child's exit status: 0 if `work` held, and otherwise also after a hang or an exception.
int in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    [&]() noexcept { _exit(work() ? 0 : 1); }();
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class Forks : public ::testing::TestWithParam<const char*> {
 protected:
  static constexpr int64_t kBatch = 64;  // Enough work for every thread.

  Session open() const { return Session(model_, {.runtimes = GetParam(), .threads = 3}); }

  bool is_right(Session& session, uint32_t seed) const {
    const Floats input = small_input(seed, kBatch);
    session.bind_input(0, tensor(input, small_input_shape(kBatch)));
    session.run();
    return output_of(session) == run_once(model_, input, small_input_shape(kBatch), "reference");
  }

  Model model_ = quantized_small_network(-1);
};

TEST_P(Forks, AChildMayRunOrDropWhatItInheritsAndMakeItsOwn) {
  std::optional<Session> session = open();
  ASSERT_TRUE(is_right(*session, 1));
  // The workers go to sleep.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto drop = [&] { return session.reset(), true; };
  const auto run_and_drop = [&] { return is_right(*session, 2) && drop(); };
  const auto make = [&] {
    Session own = open();
    return is_right(own, 3);
  };
  const auto fork_again = [&] {
    return is_right(*session, 4) && in_child(run_and_drop) == 0 && is_right(*session, 5);
  };
  for (const auto& work : std::vector<std::function<bool()>>{drop, run_and_drop, make, fork_again}) {
    EXPECT_EQ(in_child(work), 0);
    EXPECT_TRUE(is_right(*session, 6));
  }
}

TEST_P(Forks, AChildGetsItsOwnCopyOfASharedBuffer) {
  Session session(model_, {.runtimes = GetParam(), .buffer_type = "TF8"});
  std::optional<Buffer> output = Buffer::allocate(7 * kBatch);
  const auto bytes = [&] { return std::vector(output->bytes().begin(), output->bytes().end()); };
  const auto run_on = [&](uint32_t seed) {
    const Floats input = small_input(seed, kBatch);
    session.bind_input(0, tensor(input, small_input_shape(kBatch)));
    session.run();
    return bytes();
  };
  session.bind_output(0, tensor(STAFFA_UINT8, Shape{kBatch, 7}, output->bytes().data(), 7 * kBatch));
  const auto second = run_on(2);
  const auto first = run_on(1);
  ASSERT_NE(first, second);
  EXPECT_EQ(in_child([&] { return bytes() == first && run_on(2) == second && (output.reset(), true); }), 0);
  EXPECT_EQ(bytes(), first);
  EXPECT_EQ(run_on(2), second);
}

INSTANTIATE_TEST_SUITE_P(, Forks, ::testing::Values("cpu", "dsp"));

TEST(ForkedStream, IsLostOnTheDspAndLeavesItsParentsAlone) {
  const Model model = quantized_stream(summing_stream());
  const Floats input = stream_input(1);
  Session session(model, {.runtimes = "dsp"});
  Session plain(model, {.runtimes = "reference"});
  const auto step = [&](Session& own) {
    own.bind_input(0, tensor(input, Shape{1, 1, 8}));
    own.run();
    return output_of(own);
  };
  const Floats first = step(session);
  EXPECT_EQ(in_child([&] {
              const bool is_lost = staffa_session_run(session.get()) == STAFFA_DEVICE_ERROR;
              session.reset_state();
              return is_lost && step(session) == first && step(session) != first;
            }),
            0);
  step(plain);
  EXPECT_EQ(step(session), step(plain));
}

}  // namespace
}  // namespace staffa::testing
