#include "backends/hexagon/pin.h"

#include <utility>

namespace staffa::hexagon {

void Pin::release() {
  if (number_ != 0) connection_->give_back(dsp::Method::kUnpin, std::exchange(number_, 0));
}

uint32_t Pin::number_on(Connection& connection, const SharedBuffer& buffer, const Deadline& deadline) {
  // A lost connection must not take the buffer from the live one. Its call fails anyway.
  if (connection.is_lost() || (number_ != 0 && connection_.get() == &connection)) return number_;
  number_ = 0;
  if (connection_.get() != &connection) mapping_.reset();
  connection_ = connection.shared_from_this();
  if (!mapping_) mapping_.emplace(connection, buffer);
  const dsp::PinRequest request{mapping_->for_skel(), buffer.bytes()};
  const dsp::Reply reply = connection.call(dsp::Method::kPin, {{&request, sizeof(request)}}, {}, deadline);
  if (reply.status == dsp::Status::kNoMemory) {
    fail(Status::kOutOfMemory, "the DSP holds at most ", dsp::kMaxPinned,
         " packed matrices, caches and streams");
  }
  require_ok(reply);
  return number_ = reply.value;
}

}  // namespace staffa::hexagon
