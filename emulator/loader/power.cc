#include "loader/power.h"

#include "loader/resources.h"
#include "loader/threads.h"
#include "loader/trouble.h"

namespace fastrpc_emulator {
namespace {

enum Type : uint8_t {
  kHvx = 2,
  kClientClass = 3,
  kClocks = 7,
  kClocksAndBus = 12,
  kHmx = 13,
  kHmxAndClock = 14
};
constexpr int kRefused = -1;

Vote standing_vote;
bool has_matrix_power = false;

// From v75 the unit has a clock of its own, and the older request is not enough.
int vote_for_matrix_unit(const uint8_t* request) {
  const bool has_own_clock = device.architecture >= 75;
  const bool is_newer = request[0] == kHmxAndClock;
  const bool sets_power = is_newer ? request[8] != 0 : !has_own_clock;
  const bool powers_up = request[is_newer ? 9 : 8] != 0;
  if (device.architecture < kFirstWithMatrixUnit || (is_newer && !has_own_clock) ||
      (powers_up && (pose == Pose::kAbsent || pose == Pose::kNoPower))) {
    return kRefused;
  }
  if (sets_power) has_matrix_power = powers_up;
  return 0;
}

}  // namespace

int power_set(const void* client, const uint8_t* request) {
  enum Place : uint8_t {
    kLatency = 12,
    kSetsCore = 16,
    kTarget = 20,
    kLeast,
    kMost,
    kSetsBus = 36,
    kBus = 40
  };
  if (device.refuses_votes != 0 || client == nullptr || reinterpret_cast<uintptr_t>(request) % 8 != 0)
    return kRefused;
  if (request[0] == kHmx || request[0] == kHmxAndClock) return vote_for_matrix_unit(request);
  if (request[0] == kHvx || request[0] == kClientClass) return request[8] <= 4 ? 0 : kRefused;
  const bool has_bus = request[0] == kClocksAndBus && device.lacks_bus_votes == 0;
  if ((request[0] != kClocks && !has_bus) || request[kLeast] > request[kTarget] ||
      (request[kMost] != 0 && request[kTarget] > request[kMost])) {
    return kRefused;
  }
  if (request[kSetsCore] != 0) {
    standing_vote.target = request[kTarget];
    standing_vote.least = request[kLeast];
    standing_vote.most = request[kMost];
  }
  if (has_bus && request[kSetsBus] != 0) standing_vote.bus = request[kBus];
  if (request[has_bus ? 11 : 10] != 0)
    standing_vote.latency_us = *reinterpret_cast<const uint32_t*>(request + kLatency);
  return 0;
}

Vote last_vote() { return standing_vote; }
bool is_matrix_unit_powered() { return has_matrix_power; }

}  // namespace fastrpc_emulator
