#include "backends/hexagon/user_buffer.h"

namespace staffa::hexagon {
namespace {

size_t with_slack(size_t bytes) {
  constexpr size_t kMost = dsp::kMaxRegionBytes - dsp::kSlackBytes;
  if (bytes == 0 || bytes > kMost)
    fail(Status::kInvalidArgument, "a buffer holds 1 to ", kMost, " bytes, not ", bytes);
  return bytes + dsp::kSlackBytes;
}

}  // namespace

UserBuffer::UserBuffer(size_t bytes) {
  const size_t size = with_slack(bytes);
  enlist({allocated_.emplace(FastRpc::open(), size).data(), size}, true);
}

UserBuffer::UserBuffer(int descriptor, size_t bytes) {
  enlist(imported_.emplace(descriptor, bytes, with_slack(bytes)).bytes(), false);
}

UserBuffer::~UserBuffer() {
  delist();
  if (registered_with_ && !origin_.is_inherited())
    registered_with_->register_buffer(memory().data(), static_cast<int>(memory().size()), -1);
}

std::optional<ListedBuffer::Residence> UserBuffer::reside(Connection& connection, bool,
                                                          const Deadline& deadline) {
  if (!allocated_) return std::nullopt;
  return Residence{{pin_.number_on(connection, *allocated_, deadline)}, &*allocated_};
}

bool UserBuffer::becomes_argument(Connection& connection) {
  // We keep the caches right for a pinned buffer, and the driver would do so for an argument, in another
  // order.
  if (pin_.is_held()) return false;
  const FastRpc& rpc = connection.rpc();
  if (!registered_with_ && imported_ && rpc.register_buffer != nullptr) {
    rpc.register_buffer(data(), static_cast<int>(memory().size()), imported_->descriptor());
    registered_with_ = rpc;
  }
  return allocated_ || registered_with_;
}

}  // namespace staffa::hexagon
