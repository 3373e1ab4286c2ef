// A caller's memory that FastRPC passes to the DSP without a copy.
#pragma once

#include "backends/hexagon/listed_buffer.h"
#include "backends/hexagon/pin.h"

namespace staffa::hexagon {

class UserBuffer final : public ListedBuffer {
 public:
  explicit UserBuffer(size_t bytes);
  // It keeps a descriptor of its own. FastRPC is not opened until the DSP needs the buffer.
  UserBuffer(int descriptor, size_t bytes);
  ~UserBuffer() override;

  int descriptor() const override { return allocated_ ? allocated_->fd() : imported_->descriptor(); }

 private:
  bool becomes_argument(Connection& connection) override;
  std::optional<Residence> reside(Connection& connection, bool is_written, const Deadline& deadline) override;

  Origin origin_;
  std::optional<SharedBuffer> allocated_;
  std::optional<MappedDescriptor> imported_;
  std::optional<FastRpc> registered_with_;
  Pin pin_;
};

}  // namespace staffa::hexagon
