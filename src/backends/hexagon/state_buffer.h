// A stream's state, in memory that the DSP keeps mapped and cached between calls.
#pragma once

#include <memory>

#include "backends/hexagon/pin.h"
#include "backends/state_memory.h"

namespace staffa::hexagon {

class StateBuffer final : public StateMemory {
 public:
  StateBuffer(std::shared_ptr<Connection> connection, int64_t bytes);

  void access(const std::function<void(std::byte*)>& work) override;
  bool is_lost() const override { return connection_->is_lost(); }
  // Hands the buffer to the DSP, unless that has it.
  dsp::StateRequest request(const StateBinding& binding, const Deadline& deadline);

 private:
  std::shared_ptr<Connection> connection_;
  SharedBuffer shared_;
  Pin pin_;
};

}  // namespace staffa::hexagon
