// What a run borrows from the DSP's system: clocks, priority and on-chip memory. It works without them.
#pragma once

#include "protocol/calls.h"
#include "skel/imports.h"

namespace staffa::dsp {

// One client of the power manager. Its vote stands until the next, or until it is destroyed.
class Clocks {
 public:
  Clocks() = default;
  ~Clocks() { vote({}); }
  Clocks(const Clocks&) = delete;
  Clocks& operator=(const Clocks&) = delete;

  // True when a vote is held. Repeating the last one costs nothing.
  bool vote(const ClockVote& wanted);

 private:
  ClockVote last_{};
  bool is_held_ = false;
};

// FastRPC's thread serves other calls too, so it gets its own priority back.
class CallerPriority {
 public:
  explicit CallerPriority(int32_t change);
  ~CallerPriority();
  CallerPriority(const CallerPriority&) = delete;
  CallerPriority& operator=(const CallerPriority&) = delete;

 private:
  uint16_t before_ = 0;  // 0 when it was not changed.
};

// Other clients share VTCM, so it is held for one call, and never waited for.
class VtcmLease {
 public:
  // HVX's scatter and gather need it in one page.
  VtcmLease(uint32_t bytes, bool in_one_page);
  ~VtcmLease();
  VtcmLease(const VtcmLease&) = delete;
  VtcmLease& operator=(const VtcmLease&) = delete;

  // Null when it was not granted.
  uint8_t* memory() const { return memory_; }

 private:
  uint32_t id_ = 0;
  uint8_t* memory_ = nullptr;
};

// 0 where the system does not tell.
uint32_t total_vtcm_bytes();

uint64_t core_cycles();

}  // namespace staffa::dsp
