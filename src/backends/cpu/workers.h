// What all kernels of one backend share: the threads, a block of working memory for each, the tier, and
// the store of packed weights.
#pragma once

#include "backends/cpu/tiers.h"
#include "backends/weight_store.h"
#include "base/arithmetic.h"
#include "base/fork.h"
#include "base/thread_pool.h"

namespace staffa::cpu {

class Workers {
 public:
  Workers(WeightStore& store, int threads, const CoreSet& cores = {})
      : store_(store),
        tier_(chosen_tier()),
        cores_(cores),
        pool_(new ThreadPool(threads, cores)),
        scratch_(threads) {}

  int count() const { return pool_->threads(); }
  std::string_view tier_name() const { return tier_.name; }
  const Microkernels& kernels() const { return tier_.kernels; }

  WeightStore& store() const { return store_; }

  void reserve_scratch(int64_t bytes) {
    if (bytes <= scratch_bytes_) return;
    std::vector<AlignedBuffer> larger(count());
    for (AlignedBuffer& buffer : larger) buffer = AlignedBuffer(bytes);
    scratch_ = std::move(larger);
    scratch_bytes_ = bytes;
  }

  // Calls `task(index, scratch)` for every index below `tasks`.
  template <typename Task>
  void run(int64_t tasks, const Task& task) {
    // A forked child has none of the threads.
    if (is_inherited(pool_)) pool_ = bind_to_process(std::make_unique<ThreadPool>(count(), cores_));
    pool_->run(tasks, [&](int64_t index, int thread) { task(index, scratch_[thread].data()); });
  }

  // Calls `task(first, end, scratch)` on ranges that cover `items`, each of which has `item_size` elements.
  template <typename Task>
  void run_ranges(int64_t items, int64_t item_size, const Task& task) {
    constexpr int64_t kMacsOfElement = 16;
    const int64_t tasks = std::min(items, wanted_tasks(items * item_size * kMacsOfElement));
    run(tasks, [&](int64_t index, std::byte* scratch) {
      task(items * index / tasks, items * (index + 1) / tasks, scratch);
    });
  }

  // Enough to even out threads of different speeds.
  int64_t wanted_tasks() const { return count() > 1 ? 4 * count() : 1; }
  // The same for work as large as this many multiply-adds. Small work gets a task for each thread, so that
  // each keeps its own part of an image, which is in its cache.
  int64_t wanted_tasks(int64_t macs) const {
    constexpr int64_t kLeastMacs = 1 << 16;
    constexpr int64_t kMacsWorthStealing = 1 << 21;
    if (macs < kLeastMacs * count()) return std::max<int64_t>(macs / kLeastMacs, 1);
    return std::clamp<int64_t>(macs / kMacsWorthStealing / count() * count(), count(), wanted_tasks());
  }

 private:
  WeightStore& store_;
  const Tier& tier_;
  CoreSet cores_;
  ProcessBound<ThreadPool> pool_;
  std::vector<AlignedBuffer> scratch_;
  int64_t scratch_bytes_ = 0;
};

// Hands out aligned parts of a block of working memory.
class ScratchLayout {
 public:
  int64_t add(int64_t bytes) {
    const int64_t offset = size_;
    size_ = checked_add(size_, round_up(bytes, AlignedBuffer::kAlignment));
    return offset;
  }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

}  // namespace staffa::cpu
