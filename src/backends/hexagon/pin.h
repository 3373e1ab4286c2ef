// The skel's hold on a buffer, by which a run finds it.
#pragma once

#include "backends/hexagon/shared_buffer.h"

namespace staffa::hexagon {

// The buffer outlives it.
class Pin {
 public:
  Pin() = default;
  ~Pin() { release(); }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;

  bool is_held() const { return number_ != 0; }
  // Pins the buffer, unless this connection has it. Gives the skel's number for it.
  uint32_t number_on(Connection& connection, const SharedBuffer& buffer, const Deadline& deadline);
  // The buffer stays mapped, so pinning it again takes one call.
  void release();

 private:
  std::shared_ptr<Connection> connection_;  // These two are set once it is pinned.
  std::optional<Mapping> mapping_;
  uint32_t number_ = 0;
};

}  // namespace staffa::hexagon
