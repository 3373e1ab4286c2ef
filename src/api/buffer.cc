#include "api/boundary.h"
#include "backends/hexagon/user_buffer.h"
#include "protocol/terms.h"

using namespace staffa;
using namespace staffa::c_api;

static_assert(STAFFA_BUFFER_ALIGNMENT == dsp::kVectorBytes && STAFFA_BUFFER_SLACK >= dsp::kSlackBytes);

struct staffa_buffer : hexagon::UserBuffer {
  using UserBuffer::UserBuffer;
};

staffa_status staffa_buffer_allocate(size_t size, staffa_buffer** buffer) {
  return guarded([&] {
    staffa_buffer*& made = result(buffer, "buffer");
    made = new staffa_buffer(size);
  });
}

staffa_status staffa_buffer_import(int fd, size_t size, staffa_buffer** buffer) {
  return guarded([&] {
    staffa_buffer*& made = result(buffer, "buffer");
    made = new staffa_buffer(fd, size);
  });
}

void* staffa_buffer_get_data(const staffa_buffer* buffer) {
  return buffer != nullptr ? buffer->data() : nullptr;
}

void staffa_buffer_release(staffa_buffer* buffer) { delete buffer; }
