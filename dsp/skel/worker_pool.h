// One thread for each HVX unit. The thread that FastRPC calls never touches a vector register.
#pragma once

#include "protocol/calls.h"
#include "skel/barrier.h"

namespace staffa::dsp {

class WorkerPool {
 public:
  using Job = void (*)(const void* argument, uint32_t index, uint32_t count);

  WorkerPool();
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // Starts the threads, unless they are running.
  Status start();
  uint32_t count() const { return count_; }
  // The workers that can run beside `others` threads. One that spins must keep none from a hardware thread.
  uint32_t count_beside(uint32_t others) const {
    return hardware_threads_ > others && hardware_threads_ - others < count_ ? hardware_threads_ - others
                                                                             : count_;
  }

  // For a job whose workers wait for each other.
  Barrier& barrier() { return barrier_; }

  // Gives the workers the calling thread's priority. These two need the threads to be running.
  void follow_caller();
  uint16_t priority() const { return static_cast<uint16_t>(qurt_thread_get_priority(threads_[0].id)); }

  // Each worker calls `job` while it holds an HVX unit. Returns when all have.
  Status run(Job job, const void* argument) {
    wake(job, argument, count_);
    return join();
  }
  // The same in two parts, between which the caller can do work of its own, as the barrier's last thread.
  void wake(Job job, const void* argument, uint32_t workers, bool caller_joins = false);
  Status join();

 private:
  struct Thread {
    WorkerPool* pool;
    Semaphore wake;
    void* stack;
    uint32_t id;
  };

  static void serve(void* thread);
  bool start_thread(Thread& thread);

  Thread threads_[kMaxWorkers]{};
  Semaphore all_done_{};
  Barrier barrier_;
  uint32_t count_ = 0;
  uint32_t hardware_threads_ = 0;  // 0 where the system does not tell.
  Job job_ = nullptr;              // Null tells the workers to end.
  const void* argument_ = nullptr;
  uint32_t woken_ = 0;
  uint32_t unfinished_ = 0;
};

}  // namespace staffa::dsp
