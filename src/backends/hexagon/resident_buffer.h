// Memory that is written once, and that the DSP then keeps mapped. An input that lies in one is no argument
// of a call, so the driver does not go over its caches each time.
#pragma once

#include "backends/hexagon/listed_buffer.h"
#include "backends/hexagon/pin.h"

namespace staffa::hexagon {

class ResidentBuffer final : public ListedBuffer {
 public:
  // The DSP is not opened until a run needs the buffer.
  ResidentBuffer(int64_t bytes, const std::function<void(std::byte*)>& fill);
  ~ResidentBuffer() override;

 private:
  std::optional<Residence> reside(Connection& connection, bool is_written, const Deadline& deadline) override;

  SharedBuffer shared_;
  Pin pin_;
};

}  // namespace staffa::hexagon
