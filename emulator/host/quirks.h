// How the emulated system differs from a current Linux board, by STAFFA_EMULATOR_SYSTEM. docs/faults.md
// describes each.
#pragma once

#include <cstdint>

namespace fastrpc_emulator {

enum class Quirk : uint8_t {
  kKill,
  kNoException,
  kNoMmap,
  kLevelZero,
  kNoLevel,
  kDoubleOffset,
  kNoRegistration,
  kNoBusVotes,
  kNoThreadCount,
  kBusyHvx,
};

bool has(Quirk quirk);

}  // namespace fastrpc_emulator
