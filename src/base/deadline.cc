#include "base/deadline.h"

#include <utility>

#include "base/error.h"

namespace staffa {

void Deadline::expire(std::string_view detail) const {
  fail(Status::kTimedOut, "the time-out of ", length_.count(), " ms has passed", detail);
}

Watchdog::Watchdog(std::function<void()> interrupt)
    : interrupt_(std::move(interrupt)), thread_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    ends_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Watchdog::arm(const Deadline& deadline) {
  const std::scoped_lock lock(mutex_);
  due_ = deadline.moment();
  if (due_ >= sleeps_until_) return;
  sleeps_until_ = due_;
  changed_.notify_one();
}

bool Watchdog::disarm() {
  const std::scoped_lock lock(mutex_);
  due_ = Moment::max();
  return std::exchange(has_interrupted_, false);
}

void Watchdog::watch() {
  std::unique_lock lock(mutex_);
  while (!ends_) {
    const Moment now = Deadline::Clock::now();
    if (now >= due_) {
      interrupt_();
      has_interrupted_ = true;
      due_ = Moment::max();
    }
    if (now >= sleeps_until_) sleeps_until_ = due_;
    if (const Moment until = sleeps_until_; until == Moment::max()) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, until);
    }
  }
}

}  // namespace staffa
