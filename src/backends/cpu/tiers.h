// The sets of vector instructions that the CPU backend has code for.
#pragma once

#include "backends/cpu/simd/microkernels.h"

namespace staffa::cpu {

struct Tier {
  std::string_view name;
  Microkernels kernels;  // All null for "plain", where every node runs its plain kernel.
};

// Those that this machine can run, the best first and "plain" last.
const std::vector<Tier>& available_tiers();

// The one that STAFFA_CPU_TIER names, or else the best.
const Tier& chosen_tier();

}  // namespace staffa::cpu
