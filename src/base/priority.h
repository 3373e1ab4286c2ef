// Who goes first on a device that several sessions, or several programs, share.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/deadline.h"

namespace staffa {

enum class Priority : uint8_t { kLow, kNormal, kNormalHigh, kHigh };

// By SNPE's names.
Priority priority_named(std::string_view name);

// A lock that goes to the most urgent of its waiters, and among equals to the one that came first.
class PriorityLock {
 public:
  class Turn {
   public:
    // Fails if the deadline passes first.
    Turn(PriorityLock& lock, Priority priority, const Deadline& deadline = {});
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    friend PriorityLock;

    PriorityLock& lock_;
    Priority priority_;
    Turn* next_ = nullptr;
  };

  uint64_t waiters();

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  bool is_held_ = false;
  Turn* first_waiter_ = nullptr;  // They are linked in the order in which they will be served.
};

}  // namespace staffa
