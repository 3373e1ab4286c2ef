#include "skel/worker_pool.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kStackBytes = 32 * 1024;

}  // namespace

WorkerPool::WorkerPool() { qurt_sem_init_val(&all_done_, 0); }

WorkerPool::~WorkerPool() {
  job_ = nullptr;
  for (uint32_t i = 0; i < count_; ++i) {
    Thread& thread = threads_[i];
    qurt_sem_add(&thread.wake, 1);
    // Joining may report that the thread is already gone, which is as good.
    int status = 0;
    qurt_thread_join(thread.id, &status);
    qurt_sem_destroy(&thread.wake);
    __wrap_free(thread.stack);
  }
  qurt_sem_destroy(&all_done_);
}

Status WorkerPool::start() {
  if (count_ > 0) return Status::kOk;
  const uint32_t units = static_cast<uint32_t>(qurt_hvx_get_units()) >> 8 & 0xFF;
  if (units == 0) return Status::kNoHvx;
  if (qurt_sysenv_get_max_hw_threads == nullptr || qurt_sysenv_get_max_hw_threads(&hardware_threads_) != 0)
    hardware_threads_ = 0;
  while (count_ < units && count_ < kMaxWorkers && start_thread(threads_[count_])) ++count_;
  return count_ > 0 ? Status::kOk : Status::kNoWorkers;
}

bool WorkerPool::start_thread(Thread& thread) {
  thread.pool = this;
  thread.stack = __wrap_malloc(kStackBytes);
  if (thread.stack == nullptr) return false;
  qurt_sem_init_val(&thread.wake, 0);
  ThreadAttributes attributes{
      .name = "staffa",
      .priority = static_cast<uint16_t>(qurt_thread_get_priority(qurt_thread_get_id())),
      .stack_bytes = kStackBytes,
      .stack = thread.stack};
  if (qurt_thread_create(&thread.id, &attributes, serve, &thread) == 0) return true;
  qurt_sem_destroy(&thread.wake);
  __wrap_free(thread.stack);
  return false;
}

void WorkerPool::follow_caller() {
  const auto wanted = static_cast<uint16_t>(qurt_thread_get_priority(qurt_thread_get_id()));
  if (qurt_thread_set_priority == nullptr || wanted == priority()) return;
  for (uint32_t i = 0; i < count_; ++i) qurt_thread_set_priority(threads_[i].id, wanted);
}

void WorkerPool::wake(Job job, const void* argument, uint32_t workers, bool caller_joins) {
  job_ = job;
  argument_ = argument;
  unfinished_ = woken_ = workers;
  barrier_.reset(workers + (caller_joins ? 1 : 0));
  for (uint32_t i = 0; i < woken_; ++i) qurt_sem_add(&threads_[i].wake, 1);
}

Status WorkerPool::join() {
  qurt_sem_down(&all_done_);
  return barrier_.is_abandoned() ? Status::kNoHvx : Status::kOk;
}

void WorkerPool::serve(void* thread) {
  Thread& self = *static_cast<Thread*>(thread);
  WorkerPool& pool = *self.pool;
  while (true) {
    qurt_sem_down(&self.wake);
    if (pool.job_ == nullptr) break;
    if (qurt_hvx_lock(kHvx128Bytes) == 0) {
      pool.job_(pool.argument_, &self - pool.threads_, pool.woken_);
      qurt_hvx_unlock();
    } else {
      pool.barrier_.abandon();
    }
    if (__atomic_sub_fetch(&pool.unfinished_, 1, __ATOMIC_ACQ_REL) == 0) qurt_sem_add(&pool.all_done_, 1);
  }
  qurt_thread_exit(0);
}

}  // namespace staffa::dsp
