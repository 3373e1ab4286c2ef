#include "skel/barrier.h"

#include "support/spin.h"

namespace staffa::dsp {

STAFFA_ARRIVE_AND_SPIN(arrive_and_spin);

Barrier::Barrier() {
  for (Semaphore& semaphore : wake_) qurt_sem_init_val(&semaphore, 0);
}

Barrier::~Barrier() {
  for (Semaphore& semaphore : wake_) qurt_sem_destroy(&semaphore);
}

void Barrier::reset(uint32_t threads) {
  // About four million cycles: longer than the workers wait for the matrix unit in any common layer.
  constexpr int32_t kTurns = 1 << 17;
  arrivals_ = 0;
  threads_ = threads;
  patience_ = kTurns;
  is_abandoned_ = false;
}

void Barrier::abandon() {
  __atomic_store_n(&is_abandoned_, true, __ATOMIC_SEQ_CST);
  wake_sleepers();
}

void Barrier::wake_sleepers() {
  for (uint32_t rest = __atomic_exchange_n(&sleepers_, 0, __ATOMIC_SEQ_CST); rest != 0; rest &= rest - 1)
    qurt_sem_add(&wake_[__builtin_ctz(rest)], 1);
}

bool Barrier::join_slowly(const Seat& seat) {
  if (is_complete(seat)) {
    wake_sleepers();
    return true;
  }
  __atomic_store_n(&patience_, 0, __ATOMIC_RELAXED);
  if (seat.holds_hvx) qurt_hvx_unlock();
  const uint32_t own = 1U << seat.index;
  const auto is_over = [&] { return is_complete(seat) || is_abandoned(); };
  // A thread that is late from the join before may wake this one too early.
  while (!is_over()) {
    __atomic_fetch_or(&sleepers_, own, __ATOMIC_SEQ_CST);
    // Whoever clears the bit for it also adds to its semaphore.
    if (is_over() && (__atomic_fetch_and(&sleepers_, ~own, __ATOMIC_SEQ_CST) & own) != 0) break;
    qurt_sem_down(&wake_[seat.index]);
  }
  if (seat.holds_hvx && qurt_hvx_lock(kHvx128Bytes) != 0) abandon();
  return !is_abandoned();
}

}  // namespace staffa::dsp
