#include "base/thread_pool.h"

#include <chrono>
#include <system_error>

#include "base/error.h"

namespace staffa {
namespace {

// Waking a thread takes as long as a small layer does, so a thread watches for a moment before it sleeps.
// It yields meanwhile, in case there are more threads than cores.
template <typename Condition>
bool comes_soon(const Condition& is_met) {
  constexpr auto kPatience = std::chrono::microseconds(300);
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int i = 0; i < 512; ++i) {
      if (is_met()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < kPatience);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads, const CoreSet& cores) : cores_(cores), shares_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    fail(Status::kOutOfMemory, "cannot start ", threads, " threads: ", error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  wake(job_posted_);
  for (std::thread& worker : workers_) worker.join();
}

// A sleeper counts itself before it looks at its condition, so either it sees the change or it is seen here.
void ThreadPool::wake(Waiters& waiters) {
  if (waiters.asleep == 0) return;
  const std::scoped_lock lock(mutex_);
  waiters.signal.notify_all();
}

template <typename Condition>
bool ThreadPool::await(Waiters& waiters, const Condition& is_met) {
  if (is_met() || comes_soon(is_met)) return false;
  std::unique_lock lock(mutex_);
  ++waiters.asleep;
  waiters.signal.wait(lock, is_met);
  --waiters.asleep;
  return true;
}

void ThreadPool::dispatch(const Job& job) {
  if (job.count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < job.count; ++index) job.call(job.task, index, 0);
    return;
  }
  job_ = job;
  unfinished_ = job.count;
  const int64_t count = std::ssize(shares_);
  for (int64_t i = 0; i < count; ++i) {
    shares_[i].unclaimed = job.count * (i + 1) / count - job.count * i / count;
  }
  ++jobs_posted_;
  wake(job_posted_);
  take_tasks(0);
  await(job_done_, [&] { return unfinished_ == 0; });
}

// The job cannot change while a claimed task is unfinished.
void ThreadPool::take_tasks(int thread) {
  const int64_t count = std::ssize(shares_);
  for (int64_t i = thread; i < thread + count; ++i) {
    std::atomic<int64_t>& unclaimed = shares_[i % count].unclaimed;
    int64_t done = 0;
    while (unclaimed > 0) {
      const int64_t left = unclaimed--;
      if (left <= 0) break;
      job_.call(job_.task, job_.count * (i % count + 1) / count - left, thread);
      ++done;
    }
    if (done > 0 && unfinished_.fetch_sub(done) == done) wake(job_done_);
  }
}

void ThreadPool::serve(int thread) {
  keep_to(cores_);
  for (uint64_t seen = 0; !stopping_;) {
    // A move to another cpuset, as when an app comes to the front, may have reset its affinity meanwhile.
    if (await(job_posted_, [&] { return stopping_ || jobs_posted_ != seen; })) keep_to(cores_);
    seen = jobs_posted_;
    take_tasks(thread);
  }
}

}  // namespace staffa
