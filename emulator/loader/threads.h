// The DSP's threads, and the count of the packets that they execute.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

extern constinit Device device;

// The stack has the size asked for, above a guard page. Returns the thread's id, or 0.
uint32_t create_thread(void (*entry)(void*), void* argument, uint32_t stack_bytes, uint32_t priority);
[[noreturn]] void end_this_thread();
bool join_thread(uint32_t id);
uint32_t this_thread_id();
uint32_t thread_priority(uint32_t id);
// It is only recorded: the host schedules the threads. Gives 0, or -1 when it is refused.
int set_thread_priority(uint32_t id, uint16_t priority);

void semaphore_down(uint32_t* count);
void semaphore_add(uint32_t* count, uint32_t amount);

// Before v73 a vector instruction without the lock faults. QEMU would run it, so its counter is checked.
bool lock_hvx();
bool unlock_hvx();

struct PacketCounts {
  uint64_t total;
  uint64_t busiest;
};

// The packets since it was last called. It waits until the other threads sleep, but leaves that wait out.
PacketCounts take_packets();

}  // namespace fastrpc_emulator
