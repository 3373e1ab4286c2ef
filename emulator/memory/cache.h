// A cache in which any line may lie anywhere, and the line least recently used is evicted.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fastrpc_emulator {

// Lines are numbered by their address over their size. Each has a `State` of its user's.
template <typename State>
class Cache {
 public:
  explicit Cache(uint32_t lines) : entries_(lines + 1), buckets_(size_t{1} << kBucketBits) {
    for (uint32_t i = 0; i <= lines; ++i) {
      entries_[i].older = (i + 1) % (lines + 1);
      entries_[i].newer = (i + lines) % (lines + 1);
    }
  }

  bool holds(uint32_t line) { return link_to(line) != 0; }

  // Null if the line is absent. Otherwise it becomes the most recent.
  State* use(uint32_t line) {
    const uint32_t index = link_to(line);
    if (index == 0) return nullptr;
    move_after(0, index);
    return &entries_[index].state;
  }

  // Adds a line that is absent, and gives the state of the one that it evicts.
  std::optional<State> add(uint32_t line, State state) {
    const uint32_t index = entries_[0].newer;
    Entry& entry = entries_[index];
    std::optional<State> evicted;
    if (entry.line != kNoLine) {
      evicted = entry.state;
      link_to(entry.line) = entry.next_in_bucket;
    }
    entry.line = line;
    entry.state = state;
    entry.next_in_bucket = 0;
    link_to(line) = index;
    move_after(0, index);
    return evicted;
  }

  void drop(uint32_t line) {
    uint32_t& link = link_to(line);
    const uint32_t index = link;
    if (index == 0) return;
    link = entries_[index].next_in_bucket;
    entries_[index].line = kNoLine;
    if (entries_[0].newer != index) move_after(entries_[0].newer, index);
  }

 private:
  static constexpr uint32_t kBucketBits = 15;
  static constexpr uint32_t kNoLine = UINT32_MAX;

  // The entries form a ring by age. Entry 0 holds no line, and lies between the oldest and the newest.
  struct Entry {
    uint32_t line = kNoLine;
    uint32_t next_in_bucket = 0;
    uint32_t older = 0;
    uint32_t newer = 0;
    State state{};
  };

  uint32_t& link_to(uint32_t line) {
    uint32_t* link = &buckets_[(line ^ line >> kBucketBits) % (1U << kBucketBits)];
    while (*link != 0 && entries_[*link].line != line) link = &entries_[*link].next_in_bucket;
    return *link;
  }

  void move_after(uint32_t newer, uint32_t index) {
    Entry& entry = entries_[index];
    entries_[entry.newer].older = entry.older;
    entries_[entry.older].newer = entry.newer;
    entry.newer = newer;
    entry.older = entries_[newer].older;
    entries_[entry.older].newer = index;
    entries_[newer].older = index;
  }

  std::vector<Entry> entries_;
  std::vector<uint32_t> buckets_;
};

}  // namespace fastrpc_emulator
