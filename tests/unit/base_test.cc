#include <gtest/gtest.h>

#include <ctime>
#include <latch>

#include <atomic>

#include "base/arena_layout.h"
#include "base/error.h"
#include "base/min_cut.h"
#include "base/priority.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

TEST(PriorityLock, ServesTheMostUrgentFirstAndEqualsInOrder) {
  using enum Priority;
  PriorityLock lock;
  std::vector<size_t> served;
  std::vector<std::jthread> threads;
  {
    const PriorityLock::Turn held(lock, kLow);
    for (const Priority priority : {kLow, kNormal, kHigh, kNormal, kNormalHigh, kHigh}) {
      threads.emplace_back([&, priority, number = threads.size()] {
        const PriorityLock::Turn turn(lock, priority);
        served.push_back(number);
      });
      while (lock.waiters() < threads.size()) std::this_thread::yield();
    }
  }
  threads.clear();
  EXPECT_EQ(served, (std::vector<size_t>{2, 5, 4, 1, 3, 0}));
}

TEST(PriorityLock, ForgetsAWaiterWhoseDeadlinePasses) {
  PriorityLock lock;
  {
    const PriorityLock::Turn held(lock, Priority::kLow);
    EXPECT_THROW(PriorityLock::Turn(lock, Priority::kHigh, Deadline(std::chrono::milliseconds(5))), Error);
    EXPECT_EQ(lock.waiters(), 0U);
  }
  const PriorityLock::Turn next(lock, Priority::kLow);
}

TEST(ArenaLayout, KeepsLiveBlocksApart) {
  struct Block {
    int64_t offset, size, last;
  };
  Random random(1);
  ArenaLayout layout;
  std::vector<Block> blocks;
  for (int64_t step = 0; step < 1000; ++step) {
    Block block{.size = random.between(1, 5000), .last = step + random.between(0, 12)};
    block.offset = layout.add(block.size, step, block.last);
    ASSERT_EQ(block.offset % 128, 0);
    ASSERT_LE(block.offset + block.size, layout.size());
    for (const Block& other : blocks) {
      ASSERT_TRUE(other.last < step || other.offset + other.size <= block.offset ||
                  block.offset + block.size <= other.offset)
          << step;
    }
    blocks.push_back(block);
  }
}

TEST(ArenaLayout, HoldsAChainInTwoBlocks) {
  ArenaLayout layout;
  for (int64_t step = 0; step < 100; ++step) layout.add(1024, step, step + 1);
  EXPECT_EQ(layout.size(), 2048);
}

TEST(ThreadPool, RunsEveryTaskOnceAndNeverSharesAThreadNumber) {
  ThreadPool pool(4);
  std::array<std::atomic<bool>, 4> busy{};
  for (int64_t round = 0; round < 2000; ++round) {
    std::vector<int> runs(round % 23);
    pool.run(std::ssize(runs), [&](int64_t task, int thread) {
      EXPECT_FALSE(busy.at(thread).exchange(true));
      ++runs[task];
      busy[thread] = false;
    });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

TEST(ThreadPool, SleepsWhenIdleAndWakesForWork) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    const auto is_quiet = [] {
      const std::clock_t before = std::clock();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      return std::clock() - before < CLOCKS_PER_SEC / 500;
    };
    int tries = 0;
    while (!is_quiet()) ASSERT_LT(++tries, 200);
    // No task ends before all have started, so every thread must have woken.
    std::latch started(3);
    pool.run(3, [&](int64_t, int) { started.arrive_and_wait(); });
  }
}

TEST(Quote, LeavesATerminalNothingToObey) {
  EXPECT_EQ(quote("a\x1b[2Jb\n"), "'a\\x1b[2Jb\\x0a'");
  EXPECT_EQ(quote("caf\xC3\xA9 \xC3"), "'caf\xC3\xA9 \\xc3'");
}

TEST(MinCut, FindsTheCheapestOfAllSplits) {
  constexpr int64_t kVertices = 9;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    MinCut cut;
    for (int64_t i = 2; i < kVertices; ++i) cut.add_vertex();
    std::vector<std::array<int64_t, 3>> edges(random.between(0, 40));
    for (auto& [from, to, cost] : edges) {
      from = random.between(0, kVertices - 1);
      to = random.between(0, kVertices - 1);
      cost = from > 1 && random.one_in(6) ? MinCut::kUncuttable / 64 : random.between(0, 20);
      cut.add_edge(from, to, cost);
    }
    const auto cost_of = [&](const auto& is_with_source) {
      int64_t total = 0;
      for (const auto& [from, to, cost] : edges)
        total += is_with_source(from) && !is_with_source(to) ? cost : 0;
      return total;
    };
    int64_t least = INT64_MAX;
    for (int64_t split = 1; split < 1 << kVertices; split += 4)
      least = std::min(least, cost_of([=](int64_t vertex) { return (split >> vertex & 1) != 0; }));
    EXPECT_EQ(cut.solve(), least) << "seed " << seed;
    EXPECT_EQ(cost_of([&](int64_t vertex) { return cut.is_with_source(vertex); }), least) << "seed " << seed;
  }
}

}  // namespace
}  // namespace staffa::testing
