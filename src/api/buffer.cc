#include "api/boundary.h"
#include "backends/hexagon/connection.h"
#include "base/files.h"

using namespace staffa;
using namespace staffa::c_api;

struct staffa_buffer {
  std::shared_ptr<std::byte> data;
};

namespace {

struct DspMemory {
  explicit DspMemory(uint32_t size) : buffer(*connection, size, hexagon::SharedBuffer::Use::kArgument) {}

  std::shared_ptr<hexagon::Connection> connection = hexagon::Connection::acquire();
  hexagon::SharedBuffer buffer;
};

}  // namespace

staffa_status staffa_buffer_allocate(size_t size, staffa_buffer** buffer) {
  return guarded([&] {
    staffa_buffer*& made = result(buffer, "buffer");
    if (size == 0 || size > dsp::kMaxRegionBytes) {
      fail(Status::kInvalidArgument, "a buffer holds 1 to ", dsp::kMaxRegionBytes, " bytes, not ", size);
    }
    const auto memory = std::make_shared<DspMemory>(static_cast<uint32_t>(size));
    made = new staffa_buffer{{memory, memory->buffer.data()}};
  });
}

staffa_status staffa_buffer_import(int fd, size_t size, staffa_buffer** buffer) {
  return guarded([&] {
    staffa_buffer*& made = result(buffer, "buffer");
    made = new staffa_buffer{map_descriptor(fd, size)};
  });
}

void* staffa_buffer_get_data(const staffa_buffer* buffer) {
  return buffer != nullptr ? buffer->data.get() : nullptr;
}

void staffa_buffer_release(staffa_buffer* buffer) { delete buffer; }
