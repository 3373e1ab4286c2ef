#include "base/cores.h"
#include "base/windows/win32.h"

namespace staffa {

CoreSet get_affinity() {
  GROUP_AFFINITY affinity{};
  return GetThreadGroupAffinity(GetCurrentThread(), &affinity) != 0 ? CoreSet(affinity.Mask) : CoreSet();
}

bool set_affinity(const CoreSet& cores) {
  return SetThreadAffinityMask(GetCurrentThread(), (cores & CoreSet(UINT64_MAX)).to_ullong()) != 0;
}

}  // namespace staffa
