#include "loader/threads.h"

#include "loader/stretches.h"

namespace fastrpc_emulator {
namespace {

struct Thread {
  ThreadHead head;
  bool in_use;
  bool asleep;  // Then `packets` is up to date.
  bool holds_hvx;
  uint32_t alive;
  uint32_t priority;
  void (*entry)(void*);
  void* argument;
  uint8_t* mapping;
  uint32_t mapping_bytes;
  uint32_t vector_mark;
  uint64_t packets;  // Since they were last taken.
  Share share;
};

Thread threads[kMaxThreads];
alignas(8) Mailbox mailboxes[kMaxThreads];
uint32_t hvx_units_taken = 0;
uint32_t stretch_after_spin = 0;  // Of the latest join at which threads spun.
bool has_woken_workers = false;   // Since the last join.
uint32_t joins = 0;

// QEMU's count of vector instructions, c22.
uint32_t vector_counter() {
  register uint32_t r0 asm("r0");
  asm volatile(".word 0x6a16c000" : "=r"(r0));
  return r0;
}

Thread& self() { return reinterpret_cast<Thread&>(thread_head()); }
bool is_caller(const Thread& thread) { return &thread == threads; }

void check_hvx_use(Thread& thread) {
  const uint32_t now = vector_counter();
  if (!thread.holds_hvx && now != thread.vector_mark && device.architecture < 73) {
    crash("a thread ran a vector instruction without qurt_hvx_lock");
  }
  thread.vector_mark = now;
}

// Counts a thread's packets so far, and leaves out those that it executes while this lives. So the counts are
// the same whether or not a wait has to sleep.
class Pause {
 public:
  [[gnu::always_inline]] Pause() { settle(packet_counter()); }
  [[gnu::always_inline]] ~Pause() { self().head.packet_mark = packet_counter(); }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  void sleep_while(const uint32_t* word, uint32_t value, Futex kind = Futex::kPrivate) const {
    __atomic_store_n(&thread.asleep, true, __ATOMIC_SEQ_CST);
    futex_wait(word, value, kind);
    __atomic_store_n(&thread.asleep, false, __ATOMIC_SEQ_CST);
  }

  Thread& thread = self();

 private:
  void settle(uint32_t now) {
    thread.packets += now - thread.head.packet_mark;
    thread.share.add(now - thread.head.packet_mark);
    if (device.models_memory != 0)
      tell_model(ModelNews::kPackets, thread.share.stretch, now - thread.head.packet_mark);
    check_hvx_use(thread);
  }
};

void count_join(uint32_t stretch, Join join) {
  __atomic_add_fetch(&joins, 1, __ATOMIC_SEQ_CST);
  if (device.models_memory != 0) tell_model(ModelNews::kJoin, stretch, static_cast<uint32_t>(join));
}

// What the caller has done alone must not hide behind the work of a thread that it starts or joins.
uint32_t stretch_from(const Pause& pause) {
  if (is_caller(pause.thread) && !has_woken_workers) pause.thread.share.move_to(begin_stretch());
  return pause.thread.share.stretch;
}

void start(void* slot) {
  asm volatile("ugp = %0" : : "r"(slot) : "memory");
  Thread& thread = *static_cast<Thread*>(slot);
  asm volatile("gp = %0" : : "r"(&mailboxes[&thread - threads]));
  // A new thread inherits its parent's counters.
  thread.head.packet_mark = packet_counter();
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
  // The first to be made is the caller, and its maker has no record.
  const uint32_t stretch = threads[0].in_use ? stretch_from(Pause()) : 0;
  for (Thread& thread : threads) {
    if (__atomic_exchange_n(&thread.in_use, true, __ATOMIC_SEQ_CST)) continue;
    thread = {.in_use = true,
              .priority = priority,
              .entry = entry,
              .argument = argument,
              .mapping_bytes = page_bytes + whole_pages(stack_bytes),
              .packets = thread.packets,
              .share = {stretch}};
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
  const Pause pause;
  __atomic_store_n(&pause.thread.asleep, true, __ATOMIC_SEQ_CST);
  exit_thread();
}

bool join_thread(uint32_t id) {
  Thread* thread = find(id);
  if (thread == nullptr) return false;
  const Pause pause;
  stretch_from(pause);
  while (__atomic_load_n(&thread->alive, __ATOMIC_SEQ_CST) != 0)
    pause.sleep_while(&thread->alive, 1, Futex::kShared);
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

void semaphore_down(Semaphore& semaphore) {
  const Pause pause;
  while (true) {
    uint32_t seen = __atomic_load_n(&semaphore.count, __ATOMIC_SEQ_CST);
    if (seen == 0) {
      pause.sleep_while(&semaphore.count, 0);
    } else if (__atomic_compare_exchange_n(&semaphore.count, &seen, seen - 1, false, __ATOMIC_SEQ_CST,
                                           __ATOMIC_SEQ_CST)) {
      break;
    }
  }
  if (!is_caller(pause.thread)) return pause.thread.share.move_to(semaphore.stretch);
  count_join(semaphore.stretch, Join::kSleeping);
  pause.thread.share.move_to(begin_stretch());
  has_woken_workers = false;
}

void arrive_and_wait(uint32_t* arrivals, uint32_t all) {
  const Pause pause;
  const uint32_t before = __atomic_load_n(&stretch_after_spin, __ATOMIC_SEQ_CST);
  if (__atomic_add_fetch(arrivals, 1, __ATOMIC_SEQ_CST) == all) {
    count_join(pause.thread.share.stretch, Join::kSpinning);
    __atomic_store_n(&stretch_after_spin, begin_stretch(), __ATOMIC_SEQ_CST);
    futex_wake(&stretch_after_spin, kMaxThreads);
  }
  while (__atomic_load_n(&stretch_after_spin, __ATOMIC_SEQ_CST) == before)
    pause.sleep_while(&stretch_after_spin, before);
  pause.thread.share.move_to(stretch_after_spin);
}

void add_unit_cycles(uint32_t cycles) {
  if (device.models_memory != 0) tell_model(ModelNews::kUnitCycles, self().share.stretch, cycles);
}

void semaphore_add(Semaphore& semaphore, uint32_t amount) {
  const Pause pause;
  semaphore.stretch = stretch_from(pause);
  if (is_caller(pause.thread)) has_woken_workers = true;
  __atomic_add_fetch(&semaphore.count, amount, __ATOMIC_SEQ_CST);
  futex_wake(&semaphore.count, amount);
}

bool lock_hvx() {
  Thread& thread = self();
  check_hvx_use(thread);
  if (thread.holds_hvx) return false;
  while (true) {
    uint32_t seen = __atomic_load_n(&hvx_units_taken, __ATOMIC_SEQ_CST);
    if (seen == (device.has_busy_hvx != 0 ? 1 : device.hvx_units)) {
      Pause().sleep_while(&hvx_units_taken, seen);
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
  const Pause pause;
  Thread& caller = pause.thread;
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
  counts.busiest_by_stretch = take_stretches();
  counts.joins = joins;
  joins = 0;
  has_woken_workers = false;
  caller.share.move_to(begin_stretch());
  return counts;
}

}  // namespace fastrpc_emulator
