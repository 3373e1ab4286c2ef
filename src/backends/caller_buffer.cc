#include "backends/caller_buffer.h"

namespace staffa {
namespace {

struct CallerBuffers {
  std::mutex mutex;
  std::map<const std::byte*, CallerBuffer*> by_start;
};

}  // namespace

CallerBuffer::CallerBuffer(std::unique_ptr<DeviceBuffer> memory, size_t bytes)
    : memory_(std::move(memory)), bytes_(bytes) {
  CallerBuffers& all = per_process<CallerBuffers>();
  const std::scoped_lock lock(all.mutex);
  all.by_start[memory_->data()] = this;
}

CallerBuffer::~CallerBuffer() {
  CallerBuffers& all = per_process<CallerBuffers>();
  const std::scoped_lock lock(all.mutex);
  all.by_start.erase(memory_->data());
}

CallerBuffer* CallerBuffer::filled_by(const std::byte* data, size_t bytes) {
  CallerBuffers& all = per_process<CallerBuffers>();
  const std::scoped_lock lock(all.mutex);
  const auto found = all.by_start.find(data);
  return found != all.by_start.end() && found->second->bytes_ == bytes ? found->second : nullptr;
}

}  // namespace staffa
