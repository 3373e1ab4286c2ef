#include "base/fork.h"

namespace staffa {
namespace {

constinit uint64_t forks_so_far = 0;

}  // namespace

Origin::Origin() : forks_(forks_so_far) {
  [[maybe_unused]] static const bool kIsCounted =
      (around_fork(nullptr, nullptr, [] { ++forks_so_far; }), true);
}

bool Origin::is_inherited() const noexcept { return forks_ != forks_so_far; }

}  // namespace staffa
