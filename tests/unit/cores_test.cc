// The choice of cores, on descriptions of real chips, and the holding of threads there.
#include "base/cores.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <map>

#include "base/thread_pool.h"
#include "runtime/session.h"
#include "unit/layers.h"

namespace staffa::testing {
namespace {

struct Cluster {
  int count;
  CoreSpeed speed;
};
struct RecordedChip {
  std::vector<CoreSpeed> speeds() const {
    std::vector<CoreSpeed> all;
    for (const Cluster& cluster : clusters) all.insert(all.end(), cluster.count, cluster.speed);
    return all;
  }

  std::vector<Cluster> clusters;
  int first_big;  // The cores from this one on are big.
};

CoreSet cores_between(size_t first, size_t end) {
  CoreSet cores;
  for (size_t core = first; core < end; ++core) cores.set(core);
  return cores;
}

// None was read by this project. A 0 is a value that the source does not give.
const std::map<std::string, RecordedChip>& recorded_chips() {
  static const std::map<std::string, RecordedChip> kChips = {
      // Dumps of sysfs on Linux's mailing lists: a Lenovo Yoga C630, and a Pinebook Pro.
      {"Snapdragon 850", {{{4, {377, 1766400}}, {4, {1024, 2956800}}}, 4}},
      {"RK3399", {{{4, {381}}, {2, {1024}}}, 4}},
      // Readings of sysfs that owners of these devices published on GitHub. The first is known by its clocks
      // alone, and the source of the second gives no order for its cores.
      {"Snapdragon 8 Gen 2", {{{3, {266, 2016000}}, {4, {811, 2803200}}, {1, {1024, 3360000}}}, 3}},
      {"Snapdragon 8 Gen 3", {{{2, {379}}, {3, {923}}, {2, {867}}, {1, {1024}}}, 2}},
      {"Snapdragon 8 Elite", {{{6, {765, 3532800}}, {2, {1024, 4473600}}}, 0}},
      {"RK3588", {{{4, {405, 1800000}}, {2, {1003, 2304000}}, {2, {1024, 2352000}}}, 4}},
      {"Exynos 9609", {{{4, {363, 1638000}}, {4, {1024, 2210000}}}, 4}},
      {"two clusters of Cortex-A53, and one of A72", {{{4, {304}}, {4, {415}}, {2, {1024}}}, 8}},
      // Not a reading: capacity-dmips-mhz in Linux's sm8250.dtsi, times the clock, scaled to 1024.
      {"Snapdragon 865", {{{4, {284, 1804800}}, {3, {871, 2419200}}, {1, {1024, 2841600}}}, 4}},
      // Not readings either: published clocks, as a kernel would give them that knows no capacities.
      {"Snapdragon 888", {{{4, {0, 1800000}}, {3, {0, 2420000}}, {1, {0, 2840000}}}, 4}},
      {"Snapdragon 8 Gen 1", {{{4, {1024, 1800000}}, {3, {1024, 2500000}}, {1, {1024, 3000000}}}, 4}},
      {"Snapdragon 765", {{{6, {0, 1800000}}, {1, {0, 2210000}}, {1, {0, 2400000}}}, 6}},
      {"Snapdragon 8 Elite, by its clocks", {{{6, {0, 3532800}}, {2, {0, 4473600}}}, 0}},
      {"Snapdragon X Elite, two cores boosted", {{{10, {1024, 3800000}}, {2, {1024, 4300000}}}, 0}},
  };
  return kChips;
}

void expect_choice(const ThreadChoice& choice, int threads, const CoreSet& cores = {}) {
  EXPECT_EQ(choice.threads, threads);
  EXPECT_TRUE(choice.cores == cores) << std::hex << choice.cores.to_ullong();
}

std::vector<CoreSpeed> read_back(const std::vector<CoreSpeed>& speeds) {
  const std::filesystem::path folder = concat(::testing::TempDir(), "staffa-cores-", getpid());
  for (size_t i = 0; i < speeds.size(); ++i) {
    const std::filesystem::path core = folder / concat("cpu", i);
    std::filesystem::create_directories(core / "cpufreq");
    if (speeds[i].capacity > 0) std::ofstream(core / "cpu_capacity") << speeds[i].capacity << '\n';
    if (speeds[i].kilohertz > 0)
      std::ofstream(core / "cpufreq/cpuinfo_max_freq") << speeds[i].kilohertz << '\n';
  }
  std::vector<CoreSpeed> read = read_core_speeds(folder);
  std::filesystem::remove_all(folder);
  return read;
}

TEST(Cores, TheDefaultIsTheBigOnesOfEachChip) {
  for (const auto& [name, chip] : recorded_chips()) {
    SCOPED_TRACE(name);
    const std::vector<CoreSpeed> speeds = read_back(chip.speeds());
    ASSERT_EQ(speeds.size(), chip.speeds().size());
    expect_choice(ThreadChoice::of(0, speeds, cores_between(0, speeds.size())),
                  static_cast<int>(speeds.size()) - chip.first_big,
                  chip.first_big > 0 ? cores_between(chip.first_big, speeds.size()) : CoreSet());
  }
}

TEST(Cores, EqualOrUnknownOnesAreAllUsedAndNoneIsHeld) {
  for (const CoreSpeed& speed : {CoreSpeed(), CoreSpeed{1024, 2000000}})
    expect_choice(ThreadChoice::of(0, std::vector(8, speed), cores_between(0, 8)), 8);
  expect_choice(ThreadChoice::of(0, read_back({}), cores_between(2, 5)), 3);
}

TEST(Cores, TheChoiceStaysWithinTheAffinityMask) {
  const std::vector<CoreSpeed> speeds = recorded_chips().at("Snapdragon 8 Gen 2").speeds();
  expect_choice(ThreadChoice::of(0, speeds, cores_between(0, 7)), 4, cores_between(3, 7));
  expect_choice(ThreadChoice::of(0, speeds, cores_between(0, 3)), 3);
  expect_choice(ThreadChoice::of(0, speeds, cores_between(5, 8)), 3);
}

// An offline core is in no mask, and may have no files.
TEST(Cores, OfflineOnesAreLeftOut) {
  std::vector<CoreSpeed> speeds = recorded_chips().at("Snapdragon 865").speeds();
  speeds[5] = {};
  expect_choice(ThreadChoice::of(0, read_back(speeds), cores_between(0, 8).reset(5)), 3,
                cores_between(4, 8).reset(5));
  const RecordedChip without_little_ones = {{{4, {}}, {3, {600}}, {1, {1024}}}};
  expect_choice(ThreadChoice::of(0, without_little_ones.speeds(), cores_between(4, 8)), 4);
}

TEST(Cores, AGivenNumberOfThreadsIsKept) {
  const std::vector<CoreSpeed> speeds = recorded_chips().at("Snapdragon 865").speeds();
  for (const int threads : {2, 4})
    expect_choice(ThreadChoice::of(threads, speeds, cores_between(0, 8)), threads, cores_between(4, 8));
  for (const int threads : {1, 5, 20})
    expect_choice(ThreadChoice::of(threads, speeds, cores_between(0, 8)), threads);
}

// It takes the first of this machine's usable cores for a little one. With only one, nothing can be narrowed,
// and the tests show only that nothing changes.
class HeldThreads : public ::testing::Test {
 protected:
  HeldThreads() {
    size_t first = 0;
    while (!all[first]) ++first;
    speeds[first].capacity = 300;
    if (all.count() > 1) big.reset(first);
  }

  const CoreSet all = allowed_cores();
  CoreSet big = all;
  std::vector<CoreSpeed> speeds = std::vector(all.size(), CoreSpeed{1024});
};

TEST_F(HeldThreads, APoolsThreadReturnsToItsCoresAfterASleep) {
  cpu_set_t everywhere;
  ASSERT_EQ(sched_getaffinity(0, sizeof(everywhere), &everywhere), 0);
  ThreadPool pool(2, big);
  // Each thread takes one task, since it waits for the other.
  const auto look_and_stray = [&] {
    std::atomic<int> arrived = 0;
    std::array<CoreSet, 2> seen;
    pool.run(2, [&](int64_t, int thread) {
      seen[thread] = allowed_cores();
      sched_setaffinity(0, sizeof(everywhere), &everywhere);
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
    EXPECT_TRUE(seen[0] == all);
    return seen[1];
  };
  EXPECT_TRUE(look_and_stray() == big);
  bool has_returned = false;
  for (int attempt = 0; attempt < 1000 && !has_returned; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    has_returned = look_and_stray() == big;
  }
  EXPECT_TRUE(has_returned);
}

TEST_F(HeldThreads, AHoldNeverWidensTheCallersOwnMask) {
  const HeldOnCores outer(big);
  for (const CoreSet& cores : {all, ~big}) {
    const HeldOnCores inner(cores);
    EXPECT_TRUE(allowed_cores() == big);
  }
  EXPECT_TRUE(allowed_cores() == big);
}

// It stands in for a session's backend, to look at the thread that runs it.
class AffinityWatcher : public Backend, public Executable {
 public:
  using Backend::Backend;
  BackendTraits traits() const override { return {.works_in_host_memory = true}; }
  Verdict judge(const Graph&, const Node&) const override { return {}; }
  std::unique_ptr<Executable> compile(const Subgraph&) override {
    auto watcher = std::make_unique<AffinityWatcher>(weights);
    watcher->on_run = on_run;
    return watcher;
  }
  void run(Addresses, Cost&) override { on_run(); }
  void profile(Addresses, std::span<Cost>) override { on_run(); }
  int64_t memory_bytes() const override { return 0; }

  std::function<void()> on_run;
};

TEST_F(HeldThreads, TheCallerIsHeldForARunAndGetsItsAffinityBack) {
  Random random(0);
  const Model model({.graph = layer_kinds()[0].make(random).graph});
  Session session(model, {.cores = speeds});
  std::unique_ptr<Backend>& backend = const_cast<Runtime&>(session.runtimes().runtimes[0]).backend;
  EXPECT_TRUE(backend->hardware().ends_with(concat(" on ", big.count(), " threads")));

  CoreSet during;
  bool fails = false;
  auto watcher = std::make_unique<AffinityWatcher>(backend->weights);
  watcher->on_run = [&] {
    during = allowed_cores();
    if (fails) fail(Status::kDevice, "as planned");
  };
  backend = std::move(watcher);
  session.warm_up();
  EXPECT_TRUE(std::exchange(during, {}) == big);
  EXPECT_TRUE(allowed_cores() == all);

  const Shape shape = model.graph().inputs[0].sizes();
  Floats input(element_count(shape));
  session.bind_input(
      0, {Type::kFloat32, shape, reinterpret_cast<std::byte*>(input.data()), sizeof(float) * input.size()});
  fails = true;
  EXPECT_THROW(session.run(), Error);
  EXPECT_TRUE(during == big);
  EXPECT_TRUE(allowed_cores() == all);
}

}  // namespace
}  // namespace staffa::testing
