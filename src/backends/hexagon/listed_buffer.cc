#include "backends/hexagon/listed_buffer.h"

#include <map>
#include <mutex>

namespace staffa::hexagon {
namespace {

static_assert(DeviceBuffer::kAlignment == dsp::kVectorBytes && DeviceBuffer::kSlack >= dsp::kSlackBytes);

struct BufferList {
  std::mutex mutex;
  std::map<uintptr_t, ListedBuffer*> by_start;
};

BufferList& all_buffers() { return per_process<BufferList>(); }

// The list that this thread has locked for a fork. In the child it is no longer `all_buffers()`.
thread_local BufferList* forking_list = nullptr;

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

void ListedBuffer::enlist(std::span<std::byte> memory, bool child_gets_copy) {
  memory_ = memory;
  child_gets_copy_ = child_gets_copy;
  static std::once_flag once;
  if (child_gets_copy)
    std::call_once(once, around_fork, snapshot_all, [] { finish_fork(false); }, [] { finish_fork(true); });
  const std::scoped_lock lock(all_buffers().mutex);
  all_buffers().by_start[number_of(memory.data())] = this;
}

void ListedBuffer::delist() {
  const std::scoped_lock lock(all_buffers().mutex);
  all_buffers().by_start.erase(number_of(memory_.data()));
}

void ListedBuffer::snapshot_all() {
  forking_list = &all_buffers();
  forking_list->mutex.lock();
  for (const auto& [start, buffer] : forking_list->by_start) {
    if (buffer->child_gets_copy_) buffer->for_child_.emplace(buffer->memory_);
  }
}

void ListedBuffer::finish_fork(bool in_child) {
  for (const auto& [start, buffer] : forking_list->by_start) {
    if (in_child && buffer->for_child_) buffer->for_child_->replace_pages();
    buffer->for_child_.reset();
  }
  forking_list->mutex.unlock();
}

// The caller has locked the list.
ListedBuffer* ListedBuffer::holder_of(const RemoteBuffer& region) {
  const uintptr_t start = number_of(region.data);
  auto after = all_buffers().by_start.upper_bound(start);
  if (after == all_buffers().by_start.begin() || start % dsp::kVectorBytes != 0) return nullptr;
  const auto& [first, buffer] = *--after;
  return start - first + region.bytes <= buffer->memory_.size() ? buffer : nullptr;
}

bool ListedBuffer::is_argument(Connection& connection, const RemoteBuffer& region) {
  const std::scoped_lock lock(all_buffers().mutex);
  ListedBuffer* buffer = holder_of(region);
  return buffer != nullptr && buffer->becomes_argument(connection);
}

std::optional<ListedBuffer::Residence> ListedBuffer::residence_of(Connection& connection,
                                                                  const RemoteBuffer& region, bool is_written,
                                                                  const Deadline& deadline) {
  const std::scoped_lock lock(all_buffers().mutex);
  ListedBuffer* buffer = holder_of(region);
  std::optional<Residence> residence =
      buffer != nullptr ? buffer->reside(connection, is_written, deadline) : std::nullopt;
  if (residence)
    residence->place.offset = static_cast<uint32_t>(number_of(region.data) - number_of(buffer->data()));
  return residence;
}

}  // namespace staffa::hexagon
