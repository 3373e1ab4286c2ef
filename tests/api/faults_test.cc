// What a caller sees when the DSP fails, with faults that the emulator injects.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include "api/models.h"
#include "support/environment.h"
#include "support/failure.h"

namespace staffa::testing {
namespace {

using std::chrono::milliseconds;
using ::testing::HasSubstr;

constexpr const char* kFault = "STAFFA_EMULATOR_FAULT";
// Long enough for a sound run on a busy machine.
constexpr uint32_t kTimeoutMs = 600;

// A session on the DSP that writes its result into shared memory, with no copy.
class Client {
 public:
  explicit Client(const Model& model, uint32_t timeout_ms = 0, const volatile int32_t* cancel = nullptr)
      : session_(model,
                 {.runtimes = "dsp", .buffer_type = "TF8", .timeout_ms = timeout_ms, .cancel = cancel}),
        plain_(model, {.runtimes = "reference", .buffer_type = "TF8"}) {
    session_.bind_output(0, tensor(STAFFA_UINT8, Shape{1, 7}, output_.bytes().data(), 7));
  }

  // On an input that no earlier run had. A run that succeeds must be right, and one that fails must leave no
  // result.
  staffa_status run() {
    const Floats input = small_input(++seed_);
    for (Session* session : {&plain_, &session_}) session->bind_input(0, tensor(input, small_input_shape()));
    const staffa_status status = staffa_session_run(session_.get());
    message = staffa_last_error();
    plain_.run();
    if (status == STAFFA_OK) {
      EXPECT_EQ(output_of<uint8_t>(session_), output_of<uint8_t>(plain_));
      EXPECT_EQ(report().dsp_calls, 1 + report().dsp_matrix_refusals);
    } else {
      EXPECT_THAT(failure_of([&] { session_.output(0); }), HasSubstr("no results"));
    }
    return status;
  }

  const staffa_report& report() { return session_.describe(); }
  std::span<std::byte> output() const { return output_.bytes(); }

  std::string message;

 private:
  Buffer output_ = Buffer::allocate(7);
  Session session_;
  Session plain_;
  uint32_t seed_ = 0;
};

class Faults : public ::testing::Test {
 protected:
  Model model_ = quantized_small_network();
};

TEST_F(Faults, EachErrorOfACallIsToldAndTheNextRunIsRight) {
  Client client(model_);
  ASSERT_EQ(client.run(), STAFFA_OK);
  for (const std::string code : {"0x80000406", "0x80000442", "0x8000040d", "0x80000402", "0x8000040e",
                                 "0x80000448", "0x80000414", "0x14", "0x6c", "0x68", "0x27", "0x2e", "0xe",
                                 "0x4e", "0x72", "0x1", "0x45", "0x200", "0xffffffff"}) {
    const ScopedVariable fault(kFault, "invoke.4@1=" + code);
    EXPECT_EQ(client.run(), STAFFA_DEVICE_ERROR);
    EXPECT_THAT(client.message,
                ::testing::AllOf(HasSubstr("(FastRPC " + code + ")"), ::testing::Not(HasSubstr("unknown"))));
    EXPECT_EQ(client.run(), STAFFA_OK) << code << ": " << client.message;
  }
}

TEST_F(Faults, ACrashInMidCallCostsOneRunAndNoOtherSessionAny) {
  Client first(model_);
  Client second(model_);
  ASSERT_EQ(second.run(), STAFFA_OK);
  const ScopedVariable fault(kFault, "invoke.4@2=crash");
  EXPECT_EQ(first.run(), STAFFA_OK);
  EXPECT_EQ(first.run(), STAFFA_DEVICE_ERROR);
  EXPECT_THAT(first.message, HasSubstr("the DSP's process has crashed"));
  EXPECT_EQ(second.run(), STAFFA_OK);
  EXPECT_EQ(first.run(), STAFFA_OK);
}

TEST_F(Faults, EachStepOfOpeningAgainMayFailToo) {
  Client client(model_);
  for (const std::string step : {"open@1=0x72", "invoke.2@1=crash", "alloc@1=0x2", "alloc@4=0x2",
                                 "map@2=0x80000402", "map@1=0x8000040d", "invoke.3@1=0x68"}) {
    ASSERT_EQ(client.run(), STAFFA_OK);
    const ScopedVariable fault(kFault, "invoke.4@1=crash," + step);
    EXPECT_EQ(client.run(), STAFFA_DEVICE_ERROR);
    EXPECT_NE(client.run(), STAFFA_OK) << step;
    EXPECT_EQ(client.run(), STAFFA_OK) << step << ": " << client.message;
  }
}

// A Linux board can only raise an exception on the DSP, and a phone may have only the kill request.
class FaultsOnSystem : public Faults, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, FaultsOnSystem, ::testing::Values("", "kill,no-exception"));

TEST_P(FaultsOnSystem, AHangEndsAtTheTimeOut) {
  const ScopedVariable system("STAFFA_EMULATOR_SYSTEM", GetParam());
  Client client(model_, kTimeoutMs);
  client.run();
  const ScopedVariable fault(kFault, "invoke.4@1=hang");
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(client.run(), STAFFA_TIMED_OUT);
  EXPECT_GE(std::chrono::steady_clock::now() - start, milliseconds(kTimeoutMs));
  EXPECT_THAT(client.message, HasSubstr("the time-out of 600 ms has passed"));
  // An emulator that has just started is slow, and may pass so short a time-out on a busy machine.
  staffa_status status = STAFFA_TIMED_OUT;
  for (int attempt = 0; attempt < 20 && status == STAFFA_TIMED_OUT; ++attempt) status = client.run();
  EXPECT_EQ(status, STAFFA_OK);
}

// A stall lasts a second, and then the call goes on.
TEST_F(Faults, ASlowCallWritesNothingAfterItsTimeOut) {
  const ScopedVariable fault(kFault, "invoke.4=stall");
  Client patient(model_);
  EXPECT_EQ(patient.run(), STAFFA_OK);
  Client hasty(model_, 100);
  ASSERT_EQ(hasty.run(), STAFFA_TIMED_OUT);
  std::ranges::fill(hasty.output(), std::byte{0xC3});
  std::this_thread::sleep_for(milliseconds(1500));
  EXPECT_EQ(std::ranges::count(hasty.output(), std::byte{0xC3}), 7);
}

TEST_F(Faults, ATimeOutAlsoEndsTheWaitForAnotherSessionsCall) {
  Client stuck(model_, 5 * kTimeoutMs);
  Client waiting(model_, 50);
  stuck.run();
  waiting.run();
  stuck.run();
  const ScopedVariable fault(kFault, "invoke.4@1=hang");
  auto hung = std::async(std::launch::async, [&] { return stuck.run(); });
  std::this_thread::sleep_for(milliseconds(kTimeoutMs));
  EXPECT_EQ(waiting.run(), STAFFA_TIMED_OUT);
  EXPECT_THAT(waiting.message, HasSubstr("while other sessions had the DSP"));
  EXPECT_EQ(hung.get(), STAFFA_TIMED_OUT);
}

// Were the DSP closed, the next run could not open it.
TEST_F(Faults, ALateRunStopsBetweenCommandsAndSparesOtherSessions) {
  for (const int is_incoherent : {0, 1}) {
    const ScopedVariable caches("STAFFA_EMULATOR_INCOHERENT", is_incoherent);
    const ScopedVariable system("STAFFA_EMULATOR_SYSTEM", "no-exception");
    Client other(model_);
    Client late(model_, 100);
    late.run();
    const ScopedVariable fault(kFault, "invoke.4@1=stall,open=0x72");
    std::ranges::fill(late.output(), std::byte{0xC3});
    EXPECT_EQ(late.run(), STAFFA_TIMED_OUT);
    EXPECT_THAT(late.message, HasSubstr("cannot stop the DSP"));
    EXPECT_EQ(std::ranges::count(late.output(), std::byte{0xC3}), 7) << "the last command ran";
    EXPECT_EQ(other.run(), STAFFA_OK) << other.message;
  }
}

TEST_F(Faults, ARunCanBeCancelledFromAnotherThread) {
  int32_t cancel = 0;
  Client client(model_, 0, &cancel);
  ASSERT_EQ(client.run(), STAFFA_OK);
  const ScopedVariable fault(kFault, "invoke.4@1=hang");
  auto hung = std::async(std::launch::async, [&] { return client.run(); });
  std::this_thread::sleep_for(milliseconds(kTimeoutMs));
  __atomic_store_n(&cancel, 1, __ATOMIC_RELAXED);
  EXPECT_EQ(hung.get(), STAFFA_CANCELLED);
  EXPECT_EQ(client.run(), STAFFA_CANCELLED);
  cancel = 0;
  EXPECT_EQ(client.run(), STAFFA_OK);
}

TEST_F(Faults, ASignalDoesNotBreakACall) {
  static volatile std::sig_atomic_t handled = 0;
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = [](int) { handled = 1; };
  sigaction(SIGUSR1, &action, &before);
  Client client(model_);
  ASSERT_EQ(client.run(), STAFFA_OK);
  const ScopedVariable fault(kFault, "invoke.4=stall");
  std::thread sender([caller = pthread_self()] {
    std::this_thread::sleep_for(milliseconds(300));
    pthread_kill(caller, SIGUSR1);
  });
  EXPECT_EQ(client.run(), STAFFA_OK) << client.message;
  sender.join();
  EXPECT_EQ(handled, 1);
  sigaction(SIGUSR1, &before, nullptr);
}

TEST_F(Faults, ATensorWithinAPageIsCopiedWhereTheDriverWouldMisplaceIt) {
  const Floats input = small_input(1);
  std::vector<std::vector<uint8_t>> results;
  std::vector<int64_t> copied;
  for (const char* quirk : {"", "double-offset"}) {
    const ScopedVariable system("STAFFA_EMULATOR_SYSTEM", quirk);
    const Buffer buffer = Buffer::allocate(4096);
    Session session(model_, {.runtimes = "dsp", .buffer_type = "TF8"});
    session.bind_input(0, tensor(input, small_input_shape()));
    session.bind_output(0, tensor(STAFFA_UINT8, Shape{1, 7}, &buffer.bytes()[STAFFA_BUFFER_ALIGNMENT], 7));
    session.run();
    results.push_back(output_of<uint8_t>(session));
    copied.push_back(session.describe().dsp_copied_bytes);
  }
  EXPECT_EQ(results[1], results[0]);
  EXPECT_EQ(copied[1], copied[0] + 7);
}

TEST_F(Faults, OpeningTheDspLeavesAdspLibraryPathInCharge) {
  const ScopedVariable older("ADSP_LIBRARY_PATH", "/first");
  const ScopedVariable newer("DSP_LIBRARY_PATH", "");
  unsetenv("DSP_LIBRARY_PATH");
  const Dsp dsp;
  EXPECT_EQ(std::getenv("DSP_LIBRARY_PATH"), nullptr);
  EXPECT_THAT(std::getenv("ADSP_LIBRARY_PATH"), ::testing::StartsWith("/first;"));
}

class MatrixUnitFaults : public Faults {
 protected:
  static constexpr const char* kPose = "STAFFA_EMULATOR_MATRIX_UNIT";

  static void expect_on_unit(Client& client) {
    ASSERT_EQ(client.run(), STAFFA_OK) << client.message;
    EXPECT_GT(client.report().dsp_matrix_multiplies, 0);
    EXPECT_EQ(client.report().dsp_matrix_refusals, 0);
  }

  ScopedVariable tiles_{"STAFFA_DSP_TILES", "always"};
};

TEST_F(MatrixUnitFaults, ARunThatCannotHaveTheUnitUsesHvxAndTheNextHasItAgain) {
  Client client(model_);
  expect_on_unit(client);
  for (const char* refusal : {"busy", "no-lock", "busy"}) {
    SCOPED_TRACE(refusal);
    {
      const ScopedVariable pose(kPose, refusal);
      ASSERT_EQ(client.run(), STAFFA_OK) << client.message;
      EXPECT_EQ(client.report().dsp_matrix_multiplies, 0);
      EXPECT_EQ(client.report().dsp_matrix_refusals, 1);
    }
    expect_on_unit(client);
  }
}

TEST_F(MatrixUnitFaults, AUnitThatWasBusyAtFirstServesALaterSession) {
  std::optional<ScopedVariable> pose(std::in_place, kPose, "busy");
  Client early(model_);
  ASSERT_EQ(early.run(), STAFFA_OK);
  EXPECT_EQ(early.report().dsp_matrix_multiplies, 0);
  pose.reset();
  Client late(model_);
  expect_on_unit(late);
}

TEST_F(MatrixUnitFaults, TheUnitIsUsedAgainAfterTheDspWasLost) {
  Client first(model_);
  Client second(model_);
  expect_on_unit(second);
  for (const auto& [variable, value] : {std::pair{kFault, "invoke.4@1=crash"}, {kPose, "crash"}}) {
    expect_on_unit(first);
    {
      const ScopedVariable fault(variable, value);
      EXPECT_EQ(first.run(), STAFFA_DEVICE_ERROR) << value;
    }
    expect_on_unit(second);
  }
  expect_on_unit(first);
}

TEST_F(MatrixUnitFaults, AUnitWhoseTestFailsOnOpeningAgainIsLeftAlone) {
  Client client(model_);
  expect_on_unit(client);
  const ScopedVariable fault(kFault, "invoke.4@1=crash,invoke.12@1=crash");
  EXPECT_EQ(client.run(), STAFFA_DEVICE_ERROR);
  ASSERT_EQ(client.run(), STAFFA_OK) << client.message;
  EXPECT_EQ(client.report().dsp_matrix_multiplies, 0);
}

TEST_F(MatrixUnitFaults, TheUnitIsNotBlamedForAProcessThatEndedBeforeItsTest) {
  Session holder(model_, {.runtimes = "dsp-hvx"});
  const ScopedVariable fault(kFault, "invoke@1=0x68");
  Client client(model_);
  expect_on_unit(client);
}

TEST_F(MatrixUnitFaults, TheUnitIsUsedAgainAfterATimeOut) {
  Client patient(model_);
  Client hasty(model_, kTimeoutMs);
  for (const char* rule : {"invoke.4@1=stall", "invoke.4@1=hang"}) {
    SCOPED_TRACE(rule);
    expect_on_unit(patient);
    hasty.run();
    const ScopedVariable fault(kFault, rule);
    EXPECT_EQ(hasty.run(), STAFFA_TIMED_OUT);
    expect_on_unit(patient);
  }
  staffa_status status = STAFFA_TIMED_OUT;
  for (int attempt = 0; attempt < 20 && status == STAFFA_TIMED_OUT; ++attempt) status = hasty.run();
  ASSERT_EQ(status, STAFFA_OK);
  EXPECT_GT(hasty.report().dsp_matrix_multiplies, 0);
}

TEST_F(Faults, ARefusedVoteNoVtcmAndIncoherentCachesChangeNothing) {
  const ScopedVariable fault(kFault, "vote=0x1");
  const ScopedVariable vtcm("STAFFA_EMULATOR_VTCM_KIB", 0);
  const ScopedVariable caches("STAFFA_EMULATOR_INCOHERENT", 1);
  Client client(model_);
  EXPECT_EQ(Dsp().info().vtcm_bytes, 0U);
  for (int run = 0; run < 3; ++run) EXPECT_EQ(client.run(), STAFFA_OK);
}

}  // namespace
}  // namespace staffa::testing
