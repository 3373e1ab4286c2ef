#include "backends/hexagon/resident_buffer.h"

#include <map>
#include <mutex>

#include "backends/hexagon/program.h"

namespace staffa::hexagon {
namespace {

struct Residents {
  std::mutex mutex;
  std::map<const void*, ResidentBuffer*> by_start;
};

// Never destroyed: a program may release its weights while it exits.
Residents& residents() {
  static auto* const kResidents = new Residents;
  return *kResidents;
}

}  // namespace

ResidentBuffer::ResidentBuffer(int64_t bytes)
    : rpc_(FastRpc::open()), bytes_(narrow(bytes + dsp::kSlackBytes)), data_(rpc_.allocate_shared(bytes_)) {
  const std::scoped_lock lock(residents().mutex);
  residents().by_start[data_] = this;
}

ResidentBuffer::~ResidentBuffer() {
  {
    const std::scoped_lock lock(residents().mutex);
    residents().by_start.erase(data_);
  }
  if (number_ != 0) connection_->give_back(dsp::Method::kUnpin, number_);
  mapping_.reset();
  rpc_.release(data_);
}

uint32_t ResidentBuffer::number_of(Connection& connection, const RemoteBuffer& region,
                                   const Deadline& deadline) {
  const std::scoped_lock lock(residents().mutex);
  const auto found = residents().by_start.find(region.data);
  if (found == residents().by_start.end() || found->second->bytes_ < region.bytes) return 0;
  ResidentBuffer& buffer = *found->second;
  // A lost connection must not take the buffer from the live one. Its call fails anyway.
  if (!connection.is_lost() && (buffer.number_ == 0 || buffer.connection_.get() != &connection))
    buffer.pin(connection, deadline);
  return buffer.number_;
}

void ResidentBuffer::pin(Connection& connection, const Deadline& deadline) {
  number_ = 0;
  mapping_.reset();
  connection_ = connection.shared_from_this();
  const dsp::PinRequest request{mapping_.emplace(rpc_, data_, bytes_).fd(), bytes_};
  const dsp::Reply reply = connection.call(dsp::Method::kPin, {{&request, sizeof(request)}}, {}, deadline);
  if (reply.status == dsp::Status::kNoMemory)
    fail(Status::kOutOfMemory, "the DSP holds at most ", dsp::kMaxPinned, " packed matrices");
  require_ok(reply);
  number_ = reply.value;
}

}  // namespace staffa::hexagon
