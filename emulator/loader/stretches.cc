#include "loader/stretches.h"

namespace fastrpc_emulator {
namespace {

// A stretch is summed only when its place is needed, by when no thread is still in it.
constexpr uint32_t kKeptStretches = 1 << 16;
uint32_t busiest[kKeptStretches];
uint32_t oldest = 0;
uint32_t newest = 0;
uint64_t summed = 0;

void sum_oldest() {
  summed += __atomic_exchange_n(&busiest[oldest % kKeptStretches], 0, __ATOMIC_SEQ_CST);
  __atomic_add_fetch(&oldest, 1, __ATOMIC_SEQ_CST);
}

}  // namespace

void Share::add(uint32_t more_packets) {
  // The thread was woken in an earlier call.
  const uint32_t first = __atomic_load_n(&oldest, __ATOMIC_SEQ_CST);
  if (static_cast<int32_t>(stretch - first) < 0) move_to(first);
  packets += more_packets;
  __atomic_fetch_max(&busiest[stretch % kKeptStretches], packets, __ATOMIC_SEQ_CST);
}

void Share::move_to(uint32_t other_stretch) {
  if (other_stretch != stretch) *this = {other_stretch, 0};
}

uint32_t begin_stretch() {
  if (++newest - oldest == kKeptStretches) sum_oldest();
  return newest;
}

uint64_t take_stretches() {
  while (oldest != newest + 1) sum_oldest();
  return __atomic_exchange_n(&summed, 0, __ATOMIC_RELAXED);
}

}  // namespace fastrpc_emulator
