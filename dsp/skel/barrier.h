// Where the threads of a run wait for each other between commands. They spin, and keep their HVX units.
//
// A thread that spins too long may be waiting for one that cannot run, because another process has its HVX
// unit or its hardware thread. So it gives its unit back and sleeps, as all then do for the rest of the run.
#pragma once

#include "protocol/terms.h"
#include "skel/imports.h"

namespace staffa::dsp {

extern "C" void arrive_and_spin(uint32_t* arrivals, uint32_t all, int32_t turns);

class Barrier {
 public:
  static constexpr uint32_t kMaxThreads = kMaxWorkers + 1;

  // One thread's own state.
  struct Seat {
    uint32_t index;
    bool holds_hvx;
    uint32_t arrivals = 0;  // Of all threads, up to the latest join.
  };

  Barrier();
  ~Barrier();
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;

  // Before any of the threads starts.
  void reset(uint32_t threads);

  // Returns when all have come. False if one never will.
  bool join(Seat& seat) {
    seat.arrivals += threads_;
    arrive_and_spin(&arrivals_, seat.arrivals, __atomic_load_n(&patience_, __ATOMIC_RELAXED));
    return (is_complete(seat) && __atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) == 0) || join_slowly(seat);
  }

  // For a thread that cannot have an HVX unit.
  void abandon();
  bool is_abandoned() const { return __atomic_load_n(&is_abandoned_, __ATOMIC_SEQ_CST); }

 private:
  bool is_complete(const Seat& seat) const {
    return static_cast<int32_t>(__atomic_load_n(&arrivals_, __ATOMIC_SEQ_CST) - seat.arrivals) >= 0;
  }
  bool join_slowly(const Seat& seat);
  void wake_sleepers();

  uint32_t arrivals_ = 0;
  uint32_t sleepers_ = 0;  // A bit for each.
  uint32_t threads_ = 0;
  int32_t patience_ = 0;
  bool is_abandoned_ = false;
  Semaphore wake_[kMaxThreads]{};
};

}  // namespace staffa::dsp
