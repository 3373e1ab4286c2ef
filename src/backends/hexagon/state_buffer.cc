#include "backends/hexagon/state_buffer.h"

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

static_assert(StateLayout::kSlack >= dsp::kSlackBytes && StateLayout::kSlack % dsp::kVectorBytes == 0);

StateBuffer::StateBuffer(std::shared_ptr<Connection> connection, int64_t bytes)
    : connection_(std::move(connection)), shared_(connection_->rpc(), narrow(bytes)) {}

// The skel writes back and drops its cached lines whenever it pins or unpins a buffer.
void StateBuffer::unpin() {
  if (number_ != 0) connection_->give_back(dsp::Method::kUnpin, std::exchange(number_, 0));
}

void StateBuffer::access(const std::function<void(std::byte*)>& work) {
  unpin();
  if (is_lost()) fail(Status::kDevice, "the DSP has restarted, and the state that it held is lost; reset it");
  shared_.access(work);
}

dsp::StateRequest StateBuffer::request(const StateBinding& binding, const Deadline& deadline) {
  if (number_ == 0) {
    if (!mapping_) mapping_.emplace(*connection_, shared_);
    const dsp::PinRequest pin{mapping_->for_skel(), shared_.bytes()};
    const dsp::Reply reply = connection_->call(dsp::Method::kPin, {{&pin, sizeof(pin)}}, {}, deadline);
    if (reply.status == dsp::Status::kNoMemory)
      fail(Status::kOutOfMemory, "the DSP holds at most ", dsp::kMaxPinned, " streams and packed matrices");
    require_ok(reply);
    number_ = reply.value;
  }
  return {number_, {narrow(binding.starts[0]), narrow(binding.starts[1]), narrow(binding.starts[2])}};
}

}  // namespace staffa::hexagon
