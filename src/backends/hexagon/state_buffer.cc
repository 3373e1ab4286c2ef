#include "backends/hexagon/state_buffer.h"

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

static_assert(StateLayout::kSlack >= dsp::kSlackBytes && StateLayout::kSlack % dsp::kVectorBytes == 0);

StateBuffer::StateBuffer(std::shared_ptr<Connection> connection, int64_t bytes)
    : connection_(std::move(connection)), shared_(connection_->rpc(), narrow(bytes)) {}

void StateBuffer::access(const std::function<void(std::byte*)>& work) {
  // The skel writes back and drops its cached lines whenever it pins or unpins a buffer.
  pin_.release();
  if (is_lost()) fail(Status::kDevice, "the DSP has restarted, and the state that it held is lost; reset it");
  shared_.access(work);
}

dsp::StateRequest StateBuffer::request(const StateBinding& binding, const Deadline& deadline) {
  return {pin_.number_on(*connection_, shared_, deadline),
          {narrow(binding.starts[0]), narrow(binding.starts[1]), narrow(binding.starts[2])}};
}

}  // namespace staffa::hexagon
