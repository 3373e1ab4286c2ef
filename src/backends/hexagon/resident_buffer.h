// Memory that is written once, and that the DSP then keeps mapped. An input that lies in one is no argument
// of a call, so the driver does not go over its caches each time.
#pragma once

#include "backends/hexagon/listed_buffer.h"

namespace staffa::hexagon {

class ResidentBuffer final : public ListedBuffer {
 public:
  // The DSP is not opened until a run needs the buffer.
  ResidentBuffer(int64_t bytes, const std::function<void(std::byte*)>& fill);
  ~ResidentBuffer() override;

 private:
  Route route(Connection& connection, const RemoteBuffer& region, bool is_input,
              const Deadline& deadline) override;
  void pin(Connection& connection, const Deadline& deadline);

  SharedBuffer shared_;
  std::shared_ptr<Connection> connection_;  // These two are set once it is pinned.
  std::optional<Mapping> mapping_;
  uint32_t number_ = 0;
};

}  // namespace staffa::hexagon
