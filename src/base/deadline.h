// The moment by which a run must end, and a thread that acts when one passes.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace staffa {

class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  Deadline() = default;
  // From now. With a length of zero there is none.
  explicit Deadline(std::chrono::milliseconds length)
      : length_(length), moment_(is_set() ? Clock::now() + length : Clock::time_point::max()) {}

  bool is_set() const { return length_.count() > 0; }
  Clock::time_point moment() const { return moment_; }
  void check() const {
    if (is_set() && Clock::now() >= moment_) expire();
  }
  // Fails with kTimedOut.
  [[noreturn]] void expire(std::string_view detail = "") const;

 private:
  std::chrono::milliseconds length_{};
  Clock::time_point moment_ = Clock::time_point::max();
};

// Guards one blocking call at a time. Its thread is not woken for a call that ends in time.
class Watchdog {
 public:
  // `interrupt` runs on the watchdog's thread, and must make the call return.
  explicit Watchdog(std::function<void()> interrupt);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  void arm(const Deadline& deadline);
  // Whether the call was interrupted. If so, `interrupt` has returned.
  bool disarm();

 private:
  using Moment = Deadline::Clock::time_point;

  void watch();

  std::function<void()> interrupt_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Moment due_ = Moment::max();
  Moment sleeps_until_ = Moment::max();
  bool has_interrupted_ = false;
  bool ends_ = false;
  std::thread thread_;
};

}  // namespace staffa
