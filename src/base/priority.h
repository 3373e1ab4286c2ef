// Who goes first on a device that several sessions, or several programs, share.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace staffa {

enum class Priority : uint8_t { kLow, kNormal, kNormalHigh, kHigh };

// By SNPE's names.
Priority priority_named(std::string_view name);

// A lock that goes to the most urgent of its waiters, and among equals to the one that came first.
class PriorityLock {
 public:
  class Turn {
   public:
    Turn(PriorityLock& lock, Priority priority);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    PriorityLock& lock_;
  };

  uint64_t waiters();

 private:
  struct Queue {
    uint64_t arrived = 0;
    uint64_t served = 0;
  };

  std::mutex mutex_;
  std::condition_variable freed_;
  bool is_held_ = false;
  std::array<Queue, static_cast<size_t>(Priority::kHigh) + 1> queues_;
};

}  // namespace staffa
