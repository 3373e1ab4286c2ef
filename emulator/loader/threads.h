// The DSP's threads, and the count of the packets that they execute.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

extern constinit Device device;

// The part of a thread's record that the stubs of HMX packets use. The register ugp points to it.
struct ThreadHead {
  MatrixPacket* next;  // Null unless the thread has queued some.
  uint32_t room;
  uint32_t packet_mark;  // The counter's value from which packets are still to be counted.
};

inline ThreadHead& thread_head() {
  ThreadHead* head = nullptr;
  asm("%0 = ugp" : "=r"(head));
  return *head;
}

// QEMU's own counter for the calling thread. The assembler has no name for c20.
inline uint32_t packet_counter() {
  register uint32_t r0 asm("r0");
  asm volatile(".word 0x6a14c000" : "=r"(r0) : : "memory");
  return r0;
}

// The thread's packets are left out of the counts while this lives.
class Uncounted {
 public:
  Uncounted() = default;
  ~Uncounted() { thread_head().packet_mark += packet_counter() - start_; }
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;

 private:
  uint32_t start_ = packet_counter();
};

// The stack has the size asked for, above a guard page. Returns the thread's id, or 0.
uint32_t create_thread(void (*entry)(void*), void* argument, uint32_t stack_bytes, uint32_t priority);
[[noreturn]] void end_this_thread();
bool join_thread(uint32_t id);
uint32_t this_thread_id();
uint32_t thread_priority(uint32_t id);
// It is only recorded: the host schedules the threads. Gives 0, or -1 when it is refused.
int set_thread_priority(uint32_t id, uint16_t priority);

struct Semaphore {
  uint32_t count;
  uint32_t mark;     // Tells that it is initialised.
  uint32_t stretch;  // Of the thread that last added to it.
};

// In the thread that FastRPC calls, a wait is a join. It ends a stretch, as does the first add after it.
void semaphore_down(Semaphore& semaphore);
void semaphore_add(Semaphore& semaphore, uint32_t amount);

// Stands in for the skel's routine of `support/spin.h`, and is a join too. All who wait there must call it.
void arrive_and_wait(uint32_t* arrivals, uint32_t all);

// Gives the matrix unit's cycles to the calling thread's stretch, for the memory model.
void add_unit_cycles(uint32_t cycles);

// Before v73 a vector instruction without the lock faults. QEMU would run it, so its counter is checked.
bool lock_hvx();
bool unlock_hvx();

struct PacketCounts {
  uint64_t total;
  uint64_t busiest;
  uint64_t busiest_by_stretch;  // Summed over the stretches.
  uint64_t joins;
};

// The packets since it was last called. It waits until the other threads sleep, but leaves that wait out.
PacketCounts take_packets();

}  // namespace fastrpc_emulator
