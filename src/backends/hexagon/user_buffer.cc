#include "backends/hexagon/user_buffer.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "protocol/terms.h"

namespace staffa::hexagon {
namespace {

struct BufferList {
  std::mutex mutex;
  std::map<uintptr_t, UserBuffer*> by_start;
};

// Never destroyed: a program may release its buffers while it exits.
BufferList& all_buffers() {
  static auto* const kList = new BufferList;
  return *kList;
}

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

size_t with_slack(size_t bytes) {
  constexpr size_t kMost = dsp::kMaxRegionBytes - dsp::kSlackBytes;
  if (bytes == 0 || bytes > kMost)
    fail(Status::kInvalidArgument, "a buffer holds 1 to ", kMost, " bytes, not ", bytes);
  return bytes + dsp::kSlackBytes;
}

}  // namespace

UserBuffer::UserBuffer(size_t bytes) {
  const size_t size = with_slack(bytes);
  memory_ = {rpc_.emplace(FastRpc::open()).allocate_shared(size), size};
  enlist();
}

UserBuffer::UserBuffer(int descriptor, size_t bytes) {
  memory_ = imported_.emplace(descriptor, bytes, with_slack(bytes)).bytes();
  enlist();
}

void UserBuffer::enlist() {
  const std::scoped_lock lock(all_buffers().mutex);
  all_buffers().by_start[number_of(data())] = this;
}

UserBuffer::~UserBuffer() {
  const std::scoped_lock lock(all_buffers().mutex);
  all_buffers().by_start.erase(number_of(data()));
  if (!rpc_) return;
  imported_ ? rpc_->register_buffer(data(), static_cast<int>(memory_.size()), -1) : rpc_->release(data());
}

bool UserBuffer::offer(const FastRpc& rpc, const RemoteBuffer& region) {
  const uintptr_t start = number_of(region.data);
  const std::scoped_lock lock(all_buffers().mutex);
  auto after = all_buffers().by_start.upper_bound(start);
  if (after == all_buffers().by_start.begin() || start % dsp::kVectorBytes != 0) return false;
  UserBuffer& buffer = *(--after)->second;
  if (start - number_of(buffer.data()) + region.bytes > buffer.memory_.size()) return false;
  if (!buffer.rpc_ && buffer.imported_ && rpc.register_buffer != nullptr) {
    rpc.register_buffer(buffer.data(), static_cast<int>(buffer.memory_.size()),
                        buffer.imported_->descriptor());
    buffer.rpc_ = rpc;
  }
  return buffer.rpc_.has_value();
}

}  // namespace staffa::hexagon
