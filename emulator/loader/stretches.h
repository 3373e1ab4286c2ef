// A call's work falls into stretches, and each takes as long as its busiest thread. They are numbered, so a
// worker that runs on after the caller has joined it still adds to the stretch that woke it.
#pragma once

#include <stdint.h>

namespace fastrpc_emulator {

// One thread's part in a stretch.
struct Share {
  void add(uint32_t more_packets);
  void move_to(uint32_t other_stretch);

  uint32_t stretch;
  uint32_t packets;
};

// One thread at a time uses these two. The first gives the new stretch's number.
uint32_t begin_stretch();
// The packets of each stretch's busiest thread, summed since it was last called.
uint64_t take_stretches();

}  // namespace fastrpc_emulator
