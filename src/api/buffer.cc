#include "api/boundary.h"
#include "backends/caller_buffer.h"
#include "runtime/runtimes.h"

using namespace staffa;
using namespace staffa::c_api;

static_assert(STAFFA_BUFFER_ALIGNMENT == DeviceBuffer::kAlignment &&
              STAFFA_BUFFER_SLACK == DeviceBuffer::kSlack);

struct staffa_buffer {
  CallerBuffer held;
};

staffa_status staffa_buffer_allocate(size_t size, staffa_buffer** buffer) {
  return guarded([&] {
    staffa_buffer*& made = result(buffer, "buffer");
    made = new staffa_buffer{{dsp_device().allocate(size), size}};
  });
}

staffa_status staffa_buffer_import(int fd, size_t size, staffa_buffer** buffer) {
  return guarded([&] {
    staffa_buffer*& made = result(buffer, "buffer");
    made = new staffa_buffer{{dsp_device().import(fd, size), size}};
  });
}

void* staffa_buffer_get_data(const staffa_buffer* buffer) {
  return buffer != nullptr ? buffer->held.memory().data() : nullptr;
}

void staffa_buffer_release(staffa_buffer* buffer) { delete buffer; }
