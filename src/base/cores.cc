#include "base/cores.h"

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/fork.h"
#include "base/text.h"

namespace staffa {
namespace {

constexpr size_t kMostCores = CoreSet().size();

int64_t number_in_file(const std::filesystem::path& path) {
  int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

// The whole chip is judged, so that a mask without the little cores does not make the middle ones little.
CoreSet little_cores(const std::vector<CoreSpeed>& speeds) {
  // Clocks count only where capacities tell nothing, as under a device tree that gives none.
  struct Measure {
    int64_t CoreSpeed::* speed;
    int64_t percent_of_fastest;  // A little core is below both.
    int64_t percent_of_slowest;
  };
  // The slower cores of a Snapdragon 8 Elite are big, with 75% of the capacity and 79% of the clock.
  for (const Measure& measure : {Measure{&CoreSpeed::capacity, 67, 150}, {&CoreSpeed::kilohertz, 78, 105}}) {
    std::vector<int64_t> known;
    for (const CoreSpeed& core : speeds) {
      if (core.*measure.speed > 0) known.push_back(core.*measure.speed);
    }
    if (known.empty()) continue;
    const auto [slowest, fastest] = std::ranges::minmax(known);
    if (slowest == fastest) continue;
    const int64_t limit =
        std::min(fastest * measure.percent_of_fastest, slowest * measure.percent_of_slowest);
    CoreSet little;
    for (size_t core = 0; core < speeds.size(); ++core) {
      const int64_t speed = speeds[core].*measure.speed;
      little[core] = speed > 0 && 100 * speed < limit;
    }
    // One prime core does not outrun all the rest.
    return known.size() - little.count() > 1 ? little : CoreSet();
  }
  return {};
}

}  // namespace

std::vector<CoreSpeed> read_core_speeds(const std::filesystem::path& folder) {
  std::vector<CoreSpeed> speeds;
  std::error_code ignored;
  while (speeds.size() < kMostCores) {
    const std::filesystem::path core = folder / concat("cpu", speeds.size());
    if (!std::filesystem::exists(core, ignored)) break;
    speeds.push_back(
        {number_in_file(core / "cpu_capacity"), number_in_file(core / "cpufreq/cpuinfo_max_freq")});
  }
  return speeds;
}

const std::vector<CoreSpeed>& core_speeds() {
  struct Machine {
#if defined(__linux__) && (defined(__aarch64__) || defined(__arm__))
    std::vector<CoreSpeed> speeds = read_core_speeds("/sys/devices/system/cpu");
#else
    std::vector<CoreSpeed> speeds;
#endif
  };
  return per_process<Machine>().speeds;
}

CoreSet allowed_cores() {
  if (const CoreSet cores = get_affinity(); cores.any()) return cores;
  const size_t count = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMostCores);
  return ~CoreSet() >> (CoreSet().size() - count);
}

ThreadChoice ThreadChoice::of(int wanted, const std::vector<CoreSpeed>& speeds, const CoreSet& allowed) {
  const CoreSet big = allowed & ~little_cores(speeds);
  if (big.none() || big == allowed) return {wanted > 0 ? wanted : static_cast<int>(allowed.count())};
  const auto count = static_cast<int>(big.count());
  // A program that asks for one thread may have a session on every core.
  if (wanted == 1 || wanted > count) return {wanted};
  return {wanted > 0 ? wanted : count, big};
}

CoreSet keep_to(const CoreSet& cores) {
  if (cores.none()) return {};
  const CoreSet before = get_affinity();
  const CoreSet narrowed = before & cores;
  return narrowed.any() && narrowed != before && set_affinity(narrowed) ? before : CoreSet();
}

HeldOnCores::~HeldOnCores() {
  if (before_.any()) set_affinity(before_);
}

}  // namespace staffa
