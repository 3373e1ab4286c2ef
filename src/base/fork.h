// What a forked child must not take over from its parent. The child has none of the parent's other threads,
// so their locks stay locked, and what it does to a driver's objects it does to the parent's.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace staffa {

// The process in which this object was made.
class Origin {
 public:
  Origin();
  bool is_inherited() const noexcept;

 private:
  uint64_t forks_;
};

struct DeleteUnlessInherited {
  void operator()(auto* object) const {
    if (!origin.is_inherited()) delete object;
  }

  Origin origin;
};

// An object that only the process which made it destroys. A child abandons it.
template <typename T>
using ProcessBound = std::unique_ptr<T, DeleteUnlessInherited>;

template <typename T>
ProcessBound<T> bind_to_process(std::unique_ptr<T> object) {
  return ProcessBound<T>(object.release());
}

template <typename T>
bool is_inherited(const ProcessBound<T>& object) {
  return object.get_deleter().origin.is_inherited();
}

// A T for each process: a forked child gets a new one, and abandons its parent's.
template <typename T>
class PerProcess {
 public:
  constexpr PerProcess() = default;
  ~PerProcess() {
    if (Instance* known = current_; known != nullptr && !known->origin.is_inherited()) delete known;
  }
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;

  T& get() {
    Instance* known = current_;
    if (known != nullptr && !known->origin.is_inherited()) return known->value;
    auto fresh = std::make_unique<Instance>();
    return (current_.compare_exchange_strong(known, fresh.get()) ? fresh.release() : known)->value;
  }

 private:
  struct Instance {
    Origin origin;
    T value;
  };

  std::atomic<Instance*> current_ = nullptr;
};

// This process's one T. It is never destroyed, since a program may release its handles while it exits.
template <typename T>
T& per_process() {
  union Immortal {
    constexpr Immortal() : held() {}
    ~Immortal() {}  // NOLINT(modernize-use-equals-default): a union's would be deleted.
    PerProcess<T> held;
  };
  static constinit Immortal one;
  return one.held.get();
}

// Remembers which process is using a driver that does not survive a fork.
class DriverUse {
 public:
  void begin() { user_ = &per_process<Token>(); }
  void end() { user_ = nullptr; }
  // Whether it was in use when this process, or one before it, was forked.
  bool is_inherited() const { return user_ != nullptr && user_ != &per_process<Token>(); }

 private:
  struct Token {};

  std::atomic<const Token*> user_ = nullptr;
};

// The end of a message about such a driver.
constexpr const char* kForkRemedy =
    "fork before the first session is made, or start workers with spawn or forkserver";

// These run around every later fork: the first before it, and the others after it.
void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace staffa
