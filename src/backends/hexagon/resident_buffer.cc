#include "backends/hexagon/resident_buffer.h"

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

ResidentBuffer::ResidentBuffer(int64_t bytes, const std::function<void(std::byte*)>& fill)
    : shared_(FastRpc::open(), narrow(bytes + dsp::kSlackBytes)) {
  shared_.access(fill);
  enlist({shared_.data(), shared_.bytes()}, false);
}

ResidentBuffer::~ResidentBuffer() { delist(); }

std::optional<ListedBuffer::Residence> ResidentBuffer::reside(Connection& connection, bool is_written,
                                                              const Deadline& deadline) {
  if (is_written) return std::nullopt;
  return Residence{{pin_.number_on(connection, shared_, deadline)}};
}

}  // namespace staffa::hexagon
