#include "base/priority.h"

#include "base/choices.h"

namespace staffa {

Priority priority_named(std::string_view name) {
  using enum Priority;
  return choose<Priority>(
      "priority", name, {{"low", kLow}, {"normal", kNormal}, {"normal_high", kNormalHigh}, {"high", kHigh}});
}

PriorityLock::Turn::Turn(PriorityLock& lock, Priority priority) : lock_(lock) {
  std::unique_lock guard(lock.mutex_);
  Queue* own = &lock.queues_[static_cast<size_t>(priority)];
  const uint64_t ticket = own->arrived++;
  const auto is_empty = [](const Queue& queue) { return queue.served == queue.arrived; };
  lock.freed_.wait(guard, [&] {
    return !lock.is_held_ && own->served == ticket &&
           std::all_of(own + 1, &lock.queues_.back() + 1, is_empty);
  });
  ++own->served;
  lock.is_held_ = true;
}

PriorityLock::Turn::~Turn() {
  const std::scoped_lock guard(lock_.mutex_);
  lock_.is_held_ = false;
  lock_.freed_.notify_all();
}

uint64_t PriorityLock::waiters() {
  const std::scoped_lock guard(mutex_);
  uint64_t count = 0;
  for (const Queue& queue : queues_) count += queue.arrived - queue.served;
  return count;
}

}  // namespace staffa
