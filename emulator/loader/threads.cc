#include "loader/threads.h"

namespace fastrpc_emulator {
namespace {

constexpr uint32_t kMaxThreads = 64;

struct Thread {
  bool in_use;
  bool asleep;  // Then `packets` is up to date.
  bool holds_hvx;
  uint32_t alive;
  uint32_t priority;
  void (*entry)(void*);
  void* argument;
  uint8_t* mapping;
  uint32_t mapping_bytes;
  uint32_t packet_mark;
  uint32_t vector_mark;
  uint64_t packets;  // Since they were last taken.
};

Thread threads[kMaxThreads];
uint32_t hvx_units_taken = 0;

// QEMU's own counters for the calling thread. The assembler has no names for c20 and c22.
uint32_t packet_counter() {
  register uint32_t r0 asm("r0");
  asm volatile(".word 0x6a14c000" : "=r"(r0));
  return r0;
}

uint32_t vector_counter() {
  register uint32_t r0 asm("r0");
  asm volatile(".word 0x6a16c000" : "=r"(r0));
  return r0;
}

Thread& self() {
  Thread* thread = nullptr;
  asm volatile("%0 = ugp" : "=r"(thread));
  return *thread;
}

void check_hvx_use(Thread& thread) {
  const uint32_t now = vector_counter();
  if (!thread.holds_hvx && now != thread.vector_mark && device.architecture < 73) {
    crash("a thread ran a vector instruction without qurt_hvx_lock");
  }
  thread.vector_mark = now;
}

void settle(Thread& thread) {
  const uint32_t now = packet_counter();
  thread.packets += now - thread.packet_mark;
  thread.packet_mark = now;
  check_hvx_use(thread);
}

void sleep_while(const uint32_t* word, uint32_t value) {
  Thread& thread = self();
  settle(thread);
  __atomic_store_n(&thread.asleep, true, __ATOMIC_SEQ_CST);
  futex_wait(word, value);
  __atomic_store_n(&thread.asleep, false, __ATOMIC_SEQ_CST);
}

void start(void* slot) {
  asm volatile("ugp = %0" : : "r"(slot));
  Thread& thread = self();
  // A new thread inherits its parent's counters.
  thread.packet_mark = packet_counter();
  thread.vector_mark = vector_counter();
  thread.entry(thread.argument);
  crash("a thread returned without qurt_thread_exit");
}

Thread* find(uint32_t id) {
  return id >= 1 && id <= kMaxThreads && threads[id - 1].in_use ? &threads[id - 1] : nullptr;
}

}  // namespace

constinit Device device{};

uint32_t create_thread(void (*entry)(void*), void* argument, uint32_t stack_bytes, uint32_t priority) {
  for (Thread& thread : threads) {
    if (__atomic_exchange_n(&thread.in_use, true, __ATOMIC_SEQ_CST)) continue;
    thread = {.in_use = true,
              .priority = priority,
              .entry = entry,
              .argument = argument,
              .mapping_bytes = page_bytes + whole_pages(stack_bytes),
              .packets = thread.packets};
    thread.mapping = map_private(thread.mapping_bytes, kReadWrite);
    if (thread.mapping != nullptr) {
      protect(thread.mapping, page_bytes, kNoAccess);
      if (spawn_thread(start, &thread, thread.mapping + page_bytes + (stack_bytes & ~7U), &thread.alive)) {
        return &thread - threads + 1;
      }
      unmap(thread.mapping, thread.mapping_bytes);
    }
    thread.in_use = false;
    break;
  }
  return 0;
}

void end_this_thread() {
  settle(self());
  __atomic_store_n(&self().asleep, true, __ATOMIC_SEQ_CST);
  exit_thread();
}

bool join_thread(uint32_t id) {
  Thread* thread = find(id);
  if (thread == nullptr) return false;
  while (__atomic_load_n(&thread->alive, __ATOMIC_SEQ_CST) != 0) sleep_while(&thread->alive, 1);
  unmap(thread->mapping, thread->mapping_bytes);
  __atomic_store_n(&thread->in_use, false, __ATOMIC_SEQ_CST);
  return true;
}

uint32_t this_thread_id() { return &self() - threads + 1; }
uint32_t thread_priority(uint32_t id) { return find(id) != nullptr ? find(id)->priority : 0; }

int set_thread_priority(uint32_t id, uint16_t priority) {
  if (find(id) == nullptr || priority < 1 || priority > 254) return -1;
  find(id)->priority = priority;
  return 0;
}

void semaphore_down(uint32_t* count) {
  while (true) {
    uint32_t seen = __atomic_load_n(count, __ATOMIC_SEQ_CST);
    if (seen == 0) {
      sleep_while(count, 0);
    } else if (__atomic_compare_exchange_n(count, &seen, seen - 1, false, __ATOMIC_SEQ_CST,
                                           __ATOMIC_SEQ_CST)) {
      return;
    }
  }
}

void semaphore_add(uint32_t* count, uint32_t amount) {
  __atomic_add_fetch(count, amount, __ATOMIC_SEQ_CST);
  futex_wake(count, amount);
}

bool lock_hvx() {
  Thread& thread = self();
  check_hvx_use(thread);
  if (thread.holds_hvx) return false;
  while (true) {
    uint32_t seen = __atomic_load_n(&hvx_units_taken, __ATOMIC_SEQ_CST);
    if (seen == device.hvx_units) {
      sleep_while(&hvx_units_taken, seen);
    } else if (__atomic_compare_exchange_n(&hvx_units_taken, &seen, seen + 1, false, __ATOMIC_SEQ_CST,
                                           __ATOMIC_SEQ_CST)) {
      return thread.holds_hvx = true;
    }
  }
}

bool unlock_hvx() {
  Thread& thread = self();
  if (!thread.holds_hvx) return false;
  check_hvx_use(thread);
  thread.holds_hvx = false;
  __atomic_sub_fetch(&hvx_units_taken, 1, __ATOMIC_SEQ_CST);
  futex_wake(&hvx_units_taken, 1);
  return true;
}

PacketCounts take_packets() {
  // A thread that never sleeps is given up on after this many naps.
  constexpr uint32_t kPatience = 20'000;
  Thread& caller = self();
  settle(caller);
  PacketCounts counts{};
  for (Thread& thread : threads) {
    for (uint32_t naps = 0; naps < kPatience && thread.in_use && &thread != &caller; ++naps) {
      if (__atomic_load_n(&thread.asleep, __ATOMIC_SEQ_CST)) break;
      sleep_for(0, 20'000);
    }
    counts.total += thread.packets;
    if (thread.packets > counts.busiest) counts.busiest = thread.packets;
    thread.packets = 0;
  }
  caller.packet_mark = packet_counter();
  return counts;
}

}  // namespace fastrpc_emulator
