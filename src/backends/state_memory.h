// The memory that holds a stream's state, as a backend sees it.
#pragma once

#include <array>
#include <functional>
#include <utility>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "graph/state.h"

namespace staffa {

class StateMemory {
 public:
  virtual ~StateMemory() = default;
  // The host may use the bytes only within `work`.
  virtual void access(const std::function<void(std::byte*)>& work) = 0;
  // Its device has restarted, or belongs to the parent of this process. Nothing else may then be called.
  virtual bool is_lost() const = 0;
};

struct StatePlace {
  StatePart part;
  int64_t offset;  // Within that part.
};

// Within each part, states follow each other in the order of their ports.
class StateLayout {
 public:
  static constexpr int64_t kSlack = 512;  // After each part, for kernels that load whole vectors.

  StatePlace add(StatePart part, int64_t bytes) {
    int64_t& end = ends_[static_cast<size_t>(part)];
    return {part, std::exchange(end, checked_add(end, round_up(bytes, AlignedBuffer::kAlignment)))};
  }
  int64_t bytes(StatePart part) const { return ends_[static_cast<size_t>(part)] + kSlack; }

 private:
  std::array<int64_t, 3> ends_{};
};

// Where a run finds each part.
struct StateBinding {
  int64_t start_of(StatePart part) const { return starts[static_cast<size_t>(part)]; }

  StateMemory* memory = nullptr;
  std::array<int64_t, 3> starts{};
};

}  // namespace staffa
