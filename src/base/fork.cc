#include "base/fork.h"

#include <pthread.h>

#include "base/error.h"

namespace staffa {
namespace {

constinit uint64_t forks_so_far = 0;

}  // namespace

Origin::Origin() : forks_(forks_so_far) {
  [[maybe_unused]] static const bool kIsCounted =
      (around_fork(nullptr, nullptr, [] { ++forks_so_far; }), true);
}

bool Origin::is_inherited() const noexcept { return forks_ != forks_so_far; }

void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (pthread_atfork(before, in_parent, in_child) != 0) fail(Status::kOutOfMemory, "out of memory");
}

}  // namespace staffa
