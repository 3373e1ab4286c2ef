// HMX packets wait in a queue that the host shares, since a trip to the host for each would be slow.
#pragma once

#include "loader/threads.h"

namespace fastrpc_emulator {

// A stub calls it for a thread's first packet since its queue ran, and when the queue is full.
extern "C" void make_room_in_matrix_queue();

void run_matrix_queue_uncounted();

// Returns when all that this thread has queued is done.
inline void finish_matrix_work() {
  if (thread_head().next != nullptr) [[unlikely]]
    run_matrix_queue_uncounted();
}

}  // namespace fastrpc_emulator
