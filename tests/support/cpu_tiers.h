#pragma once

#include <gtest/gtest.h>

#include <array>

#include "backends/cpu/tiers.h"
#include "runtime/session.h"
#include "support/environment.h"

namespace staffa::testing {

// Gives `check` the options of a session on each vector tier of this machine, with thread counts in turn.
void for_each_cpu(const auto& check) {
  int threads = 0;
  for (const cpu::Tier& tier : cpu::available_tiers()) {
    if (tier.name == "plain") continue;
    SCOPED_TRACE(tier.name);
    const ScopedVariable chosen("STAFFA_CPU_TIER", tier.name);
    check(SessionOptions{.runtimes = "cpu", .threads = std::array{3, 1, 2}[threads++ % 3]});
  }
  EXPECT_GE(threads, 1);
}

}  // namespace staffa::testing
