#include "memory/model.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fastrpc_emulator {
namespace {

// These are fixed: change one only for a published measurement.
constexpr uint64_t kDdrBytesInCycle = 14;
constexpr uint64_t kUnalignedCycles = 2;
constexpr uint64_t kMissCycles = 30;
constexpr uint64_t kFetchPackets = 15;
constexpr uint64_t kSleepingJoinCycles = 7000;
constexpr uint64_t kSpinningJoinCycles = 100;

uint64_t sum_of(const Stalls& stalls) { return std::reduce(std::begin(stalls), std::end(stalls)); }

}  // namespace

bool MemoryModel::Request::covers(uint32_t line) const {
  const int64_t line_start = int64_t{line} * kL2LineBytes - start;
  const int64_t line_last = line_start + kL2LineBytes - 1;
  if (box.height == 0 || box.width == 0 || line_last < 0) return false;
  const int64_t last_row = box.stride == 0 ? 0 : std::min<int64_t>(line_last / box.stride, box.height - 1);
  return line_start < last_row * box.stride + box.width;
}

void MemoryModel::stall(Thread& thread, Stall cause, uint64_t cycles) {
  thread.stalls[cause] += cycles;
  thread.cycle += cycles;
}

void MemoryModel::bring_to_l2(uint32_t line, bool is_dirty, bool is_read) {
  const uint32_t lines = (is_read ? 1 : 0) + (l2_.add(line, is_dirty).value_or(false) ? 1 : 0);
  ddr_bytes_ += uint64_t{lines} * kL2LineBytes;
  ddr_clock_ += uint64_t{lines} * kL2LineBytes;
}

// False when the box has no more lines that L2 lacks.
bool MemoryModel::fetch_next_line(Request& request) {
  while (request.row < request.box.height) {
    const uint32_t address = request.start + request.row * request.box.stride + request.offset;
    request.offset += kL2LineBytes - address % kL2LineBytes;
    if (request.offset >= request.box.width) {
      request.offset = 0;
      ++request.row;
    }
    if (address - vtcm_start_ < vtcm_bytes_ || l2_.holds(address / kL2LineBytes)) continue;
    bring_to_l2(address / kL2LineBytes, false, true);
    return true;
  }
  return false;
}

// The threads' boxes take turns.
void MemoryModel::fetch_while_ddr_is_idle(uint64_t until) {
  const uint64_t end = until * kDdrBytesInCycle;
  while (!unfinished_.empty() && ddr_clock_ + kL2LineBytes <= end) {
    std::ranges::rotate(unfinished_, unfinished_.begin() + 1);
    if (!fetch_next_line(*unfinished_.back())) unfinished_.pop_back();
  }
  if (unfinished_.empty()) ddr_clock_ = std::max(ddr_clock_, end);
}

void MemoryModel::load_through_l2(Thread& thread, uint32_t line) {
  if (l2_.use(line) != nullptr) return;
  bring_to_l2(line, false, true);
  if (!thread.requests[0].covers(line) && !thread.requests[1].covers(line))
    stall(thread, kL2Stall, kMissCycles);
}

void MemoryModel::load_scalar(Thread& thread, uint32_t address) {
  Arrival* arrival = l1_.use(address / kL1LineBytes);
  if (arrival == nullptr) {
    l1_.add(address / kL1LineBytes, {});
    stall(thread, kL1Stall, kMissCycles);
    return load_through_l2(thread, address / kL2LineBytes);
  }
  if (arrival->asker == &thread ? thread.packets < arrival->packets : thread.cycle < arrival->cycle) {
    stall(thread, kL1Stall, kMissCycles);
    *arrival = {};
  }
}

// L1 writes through. L2 reads a line first unless the store fills it.
void MemoryModel::store(const MemoryEvent& event) {
  const uint32_t last = event.address + event.bytes - 1;
  if (event.kind == MemoryEvent::Kind::kVectorStore) {
    for (uint32_t line = event.address / kL1LineBytes; line <= last / kL1LineBytes; ++line) l1_.drop(line);
  }
  for (uint32_t line = event.address / kL2LineBytes; line <= last / kL2LineBytes; ++line) {
    if (bool* is_dirty = l2_.use(line)) {
      *is_dirty = true;
    } else {
      bring_to_l2(line, true, event.bytes < kL2LineBytes || event.address % kL2LineBytes != 0);
    }
  }
}

void MemoryModel::replay_event(Thread& thread) {
  using enum MemoryEvent::Kind;
  const MemoryEvent& event = thread.trace->events[thread.next_event++];
  thread.packets += event.packets;
  thread.cycle += kCyclesOfPacket * event.packets;
  fetch_while_ddr_is_idle(thread.cycle);
  if (event.is_unaligned) stall(thread, kUnalignedStall, kUnalignedCycles);
  if (event.kind == kFetchToL2) {
    Request& latest = thread.requests[0];
    thread.requests[1] = std::exchange(latest, {event.address, thread.trace->boxes[thread.next_box++]});
    if (std::ranges::count(unfinished_, &latest) == 0) unfinished_.push_back(&latest);
  } else if (event.address - vtcm_start_ < vtcm_bytes_) {
    if (event.kind == kScalarLoad) stall(thread, kVtcmStall, kMissCycles);
  } else if (event.kind == kScalarLoad) {
    load_scalar(thread, event.address);
  } else if (event.kind == kVectorLoad) {
    load_through_l2(thread, event.address / kL2LineBytes);
    if (event.address % kL2LineBytes != 0) load_through_l2(thread, event.address / kL2LineBytes + 1);
  } else if (event.kind != kFetchToL1) {
    store(event);
  } else if (l1_.use(event.address / kL1LineBytes) == nullptr) {
    l1_.add(event.address / kL1LineBytes,
            {&thread, thread.packets + kFetchPackets, thread.cycle + kCyclesOfPacket * kFetchPackets});
    const uint32_t line = event.address / kL2LineBytes;
    if (l2_.use(line) == nullptr) bring_to_l2(line, false, true);
  }
}

void MemoryModel::replay(const StretchTrace& stretch, MemoryCounts& counts) {
  std::vector<Thread*> running;
  for (const auto& [number, trace] : stretch.threads) {
    Thread& thread = threads_[number];
    thread = {
        .trace = &trace, .packets = thread.packets, .cycle = stretch_start_, .requests = thread.requests};
    if (!trace.events.empty()) running.push_back(&thread);
  }
  const auto next_cycle = [](const Thread* thread) {
    return thread->cycle + kCyclesOfPacket * thread->trace->events[thread->next_event].packets;
  };
  ddr_bytes_ = 0;
  while (!running.empty()) {
    const auto earliest = std::ranges::min_element(running, {}, next_cycle);
    replay_event(**earliest);
    if ((*earliest)->next_event == (*earliest)->trace->events.size()) running.erase(earliest);
  }

  uint64_t issue_cycles = 0;
  uint64_t cycles = 0;
  Stalls stalls{};
  for (const auto& [number, trace] : stretch.threads) {
    Thread& thread = threads_[number];
    thread.packets += kFetchPackets;
    issue_cycles = std::max(issue_cycles, kCyclesOfPacket * trace.packets);
    const uint64_t own = kCyclesOfPacket * trace.packets + sum_of(thread.stalls);
    if (own > cycles) std::ranges::copy(thread.stalls, stalls);
    cycles = std::max(cycles, own);
  }
  // The slowest thread may not have the most packets. Some of its stalls then hide behind another's work.
  uint64_t hidden = sum_of(stalls) - (cycles - issue_cycles);
  for (uint64_t& own : stalls) {
    const uint64_t taken = std::min(own, hidden);
    own -= taken;
    hidden -= taken;
  }
  if (stretch.join != Join::kNone)
    stalls[kJoinStall] = stretch.join == Join::kSleeping ? kSleepingJoinCycles : kSpinningJoinCycles;
  cycles += stalls[kJoinStall] + stretch.unit_cycles;
  stalls[kDdrStall] = std::max(ddr_bytes_ / kDdrBytesInCycle, cycles) - cycles;
  stretch_start_ += cycles + stalls[kDdrStall];
  fetch_while_ddr_is_idle(stretch_start_);

  counts.ddr_bytes += ddr_bytes_;
  for (size_t cause = 0; cause < kStallCauses; ++cause) counts.stalls[cause] += stalls[cause];
}

}  // namespace fastrpc_emulator
