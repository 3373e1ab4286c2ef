#include "backends/hexagon/resident_buffer.h"

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

ResidentBuffer::ResidentBuffer(int64_t bytes, const std::function<void(std::byte*)>& fill)
    : shared_(FastRpc::open(), narrow(bytes + dsp::kSlackBytes)) {
  shared_.access(fill);
  enlist({shared_.data(), shared_.bytes()}, false);
}

ResidentBuffer::~ResidentBuffer() {
  delist();
  if (number_ != 0) connection_->give_back(dsp::Method::kUnpin, number_);
}

ListedBuffer::Route ResidentBuffer::route(Connection& connection, const RemoteBuffer& region, bool is_input,
                                          const Deadline& deadline) {
  if (!is_input || region.data != data()) return {};
  // A lost connection must not take the buffer from the live one. Its call fails anyway.
  if (!connection.is_lost() && (number_ == 0 || connection_.get() != &connection)) pin(connection, deadline);
  return {.pinned = number_};
}

void ResidentBuffer::pin(Connection& connection, const Deadline& deadline) {
  number_ = 0;
  mapping_.reset();
  connection_ = connection.shared_from_this();
  const dsp::PinRequest request{mapping_.emplace(connection, shared_).for_skel(), shared_.bytes()};
  const dsp::Reply reply = connection.call(dsp::Method::kPin, {{&request, sizeof(request)}}, {}, deadline);
  if (reply.status == dsp::Status::kNoMemory)
    fail(Status::kOutOfMemory, "the DSP holds at most ", dsp::kMaxPinned, " packed matrices");
  require_ok(reply);
  number_ = reply.value;
}

}  // namespace staffa::hexagon
