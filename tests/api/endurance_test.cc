// Many threads, and many runs.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "api/models.h"
#include "support/environment.h"

namespace staffa::testing {
namespace {

constexpr int kThreads = 8;

template <typename Work>
void on_each_thread(const Work& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
}

TEST(EightThreads, ShareModelsAndTheDsp) {
  const Dsp dsp;
  const std::array models = {small_network(-1), quantized_small_network(-1)};
  on_each_thread([&](int thread) {
    const Model& model = models[thread < 2 ? 0 : 1];
    for (int round = 0; round < 3; ++round) {
      Session session(model, {.runtimes = thread < 4 ? "cpu" : "dsp",
                              .threads = 2,
                              .priority = std::array{"low", "normal", "high"}[thread % 3],
                              .timeout_ms = 600'000});
      for (int run = 0; run < 6; ++run) {
        const int64_t batch = 1 + (run + thread) % 3;
        const Floats input = small_input(thread * 100 + run, batch);
        session.bind_input(0, tensor(input, small_input_shape(batch)));
        session.run();
        EXPECT_EQ(output_of(session), run_once(model, input, small_input_shape(batch)));
      }
      EXPECT_FALSE(model.bytes().empty());
    }
  });
}

TEST(EightThreads, GetErrorsOrRightResultsThroughCrashes) {
  const Model model = quantized_small_network();
  const Dsp dsp;
  const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@5=crash,invoke.3@12=0x68,invoke.4@60=crash");
  std::atomic<int> failures = 0;
  on_each_thread([&](int thread) {
    const Floats input = small_input(thread);
    Session session(model, {.runtimes = "dsp"});
    session.bind_input(0, tensor(input, small_input_shape()));
    for (int right = 0; right < 12 && failures < 100;) {
      if (const staffa_status status = staffa_session_run(session.get()); status != STAFFA_OK) {
        EXPECT_EQ(status, STAFFA_DEVICE_ERROR) << staffa_last_error();
        ++failures;
        continue;
      }
      EXPECT_EQ(output_of(session), run_once(model, input, small_input_shape()));
      ++right;
    }
  });
  EXPECT_GE(failures, 3);
  EXPECT_LE(failures, 3 * kThreads);
}

// Each call stalls for a second. The latecomer starts when the first has ended, with one under way and one
// waiting.
TEST(SessionsOnThreads, GetTheDspByPriority) {
  const Model model = quantized_small_network();
  const Floats input = small_input(1);
  const Floats due = run_once(model, input, small_input_shape());
  std::vector<Session> sessions;
  for (const char* priority : {"low", "low", "low", "high"}) {
    Session& session = sessions.emplace_back(model, SessionOptions{.runtimes = "dsp", .priority = priority});
    session.bind_input(0, tensor(input, small_input_shape()));
    session.warm_up();
  }
  const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4=stall");
  std::atomic<int> finished = 0;
  const auto place_of = [&](Session& session) {
    session.run();
    const int place = ++finished;
    finished.notify_all();
    EXPECT_EQ(output_of(session), due);
    return place;
  };
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) threads.emplace_back(place_of, std::ref(sessions[i]));
  finished.wait(0);
  EXPECT_LE(place_of(sessions[3]), 3);
}

// Of this process and of the emulator, which is its child.
int64_t resident_kibibytes() {
  int64_t total = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    bool is_ours = false;
    std::ifstream status(process.path() / "status");
    for (std::string key, value; status >> key && std::getline(status, value);) {
      is_ours = is_ours || ((key == "Pid:" || key == "PPid:") && std::stoi(value) == getpid());
      if (is_ours && key == "VmRSS:") total += std::stoll(value);
    }
  }
  return total;
}

TEST(TenThousandRuns, LeaveMemoryFlat) {
  const Floats input = small_input(1);
  for (const char* runtime : {"cpu", "dsp"}) {
    Session session(quantized_small_network(), {.runtimes = runtime, .threads = 1, .timeout_ms = 600'000});
    const auto after = [&](int runs) {
      const Shape shape = small_input_shape();
      for (int run = 0; run < runs; ++run) {
        session.bind_input(0, tensor(input, shape));
        session.run();
      }
      return resident_kibibytes();
    };
    const int64_t warm = after(500);
    EXPECT_GT(warm, 1000);
    // Less than the smallest block of the heap for each run.
    EXPECT_LT(after(10'000) - warm, 10'000 * 32 / 1024) << runtime;
  }
}

TEST(TenThousandRuns, OfAStreamLeaveMemoryFlat) {
  const Floats input = stream_input(1);
  Session session(quantized_stream(attending_stream(50)), {.runtimes = "dsp"});
  session.bind_input(0, tensor(input, Shape{1, 1, 8}));
  const auto after = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      if (step % 50 == 0) session.reset_state();
      session.run();
      if (step % 50 == 9) session.write_state(0, session.read_state(1));
    }
    return resident_kibibytes();
  };
  const int64_t warm = after(500);
  EXPECT_LT(after(10'000) - warm, 10'000 * 32 / 1024);
  EXPECT_EQ(session.describe().plans, 1);
}

}  // namespace
}  // namespace staffa::testing
