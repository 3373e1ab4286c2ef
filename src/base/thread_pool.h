// A fixed set of threads that share out numbered tasks, and sleep when there are none.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "base/cores.h"

namespace staffa {

class ThreadPool {
 public:
  // `threads` counts the caller's own. The others keep to `cores`, if there are any.
  explicit ThreadPool(int threads, const CoreSet& cores = {});
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls `task(index, thread)` for every index below `count`, and returns when all are done. `thread` is
  // below `threads()`. A task must not throw. One caller at a time; allocates nothing.
  template <typename Task>
  void run(int64_t count, const Task& task) {
    dispatch({.count = count, .task = &task, .call = [](const void* erased, int64_t index, int thread) {
                (*static_cast<const Task*>(erased))(index, thread);
              }});
  }

 private:
  struct Job {
    int64_t count = 0;
    const void* task = nullptr;
    void (*call)(const void*, int64_t, int) = nullptr;
  };

  // A thread does its own stretch of tasks first. Layer after layer it then works on the same part of an
  // image, which is in its own cache.
  struct alignas(64) Share {
    std::atomic<int64_t> unclaimed = 0;
  };
  struct Waiters {
    std::condition_variable signal;
    std::atomic<int> asleep = 0;
  };

  void dispatch(const Job& job);
  void take_tasks(int thread);
  void serve(int thread);
  void stop();
  void wake(Waiters& waiters);
  // Says whether it slept.
  template <typename Condition>
  bool await(Waiters& waiters, const Condition& is_met);

  CoreSet cores_;
  std::mutex mutex_;
  Waiters job_posted_;
  Waiters job_done_;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  // A waiting thread watches one cache line, which then also brings it the job. The caller watches another.
  alignas(64) std::atomic<uint64_t> jobs_posted_ = 0;
  std::atomic<bool> stopping_ = false;
  Job job_;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
};

}  // namespace staffa
