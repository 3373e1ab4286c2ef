#include <sched.h>

#include <algorithm>

#include "base/cores.h"

namespace staffa {
namespace {

constexpr size_t kCoresInMask = std::min<size_t>(CoreSet().size(), CPU_SETSIZE);

}  // namespace

CoreSet get_affinity() {
  cpu_set_t mask;
  CoreSet cores;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) return cores;
  for (size_t core = 0; core < kCoresInMask; ++core) cores[core] = CPU_ISSET(core, &mask) != 0;
  return cores;
}

bool set_affinity(const CoreSet& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (size_t core = 0; core < kCoresInMask; ++core) {
    if (cores[core]) CPU_SET(core, &mask);
  }
  return sched_setaffinity(0, sizeof(mask), &mask) == 0;
}

}  // namespace staffa
