#pragma once

#include <gtest/gtest.h>

#include "backends/hexagon/connection.h"
#include "support/environment.h"

namespace staffa::testing {

struct Chip {
  int architecture;
  int units;
  int vtcm_kib = 8192;
};

// The sessions that `work` opens run on that emulated chip.
void on_chip(const Chip& chip, const auto& work) {
  const ScopedVariable level("STAFFA_EMULATOR_ARCH", chip.architecture);
  const ScopedVariable workers("STAFFA_EMULATOR_HVX_UNITS", chip.units);
  const ScopedVariable vtcm("STAFFA_EMULATOR_VTCM_KIB", chip.vtcm_kib);
  const auto connection = hexagon::Connection::acquire();
  ASSERT_EQ(connection->skel(), concat("libstaffa_skel_v", chip.architecture, ".so"));
  ASSERT_EQ(connection->workers(), chip.units);
  work();
}

}  // namespace staffa::testing
