#include "base/thread_pool.h"

#include <system_error>

#include "base/error.h"

namespace staffa {

ThreadPool::ThreadPool(int threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    fail(Status::kOutOfMemory, "cannot start ", threads, " threads: ", error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  job_posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(const Job& job) {
  {
    const std::scoped_lock lock(mutex_);
    job_ = job;
    next_task_ = 0;
  }
  if (job.count > 1) job_posted_.notify_all();
  take_tasks(job, 0);
  // A worker that has not woken yet finds no task left, so only those at work are waited for.
  std::unique_lock lock(mutex_);
  workers_left_.wait(lock, [&] { return busy_workers_ == 0; });
}

void ThreadPool::take_tasks(const Job& job, int thread) {
  for (int64_t index = next_task_++; index < job.count; index = next_task_++) {
    job.call(job.task, index, thread);
  }
}

void ThreadPool::serve(int thread) {
  std::unique_lock lock(mutex_);
  while (true) {
    job_posted_.wait(lock, [&] { return stopping_ || next_task_ < job_.count; });
    if (stopping_) return;
    const Job job = job_;
    ++busy_workers_;
    lock.unlock();
    take_tasks(job, thread);
    lock.lock();
    if (--busy_workers_ == 0) workers_left_.notify_one();
  }
}

}  // namespace staffa
