#include "backends/hexagon/shared_buffer.h"

#include <cstring>

#include "base/system.h"

namespace staffa::hexagon {
namespace {

constexpr int kSystemHeap = 25;
constexpr uint32_t kCached = 1;

}  // namespace

SharedBuffer::SharedBuffer(const FastRpc& rpc, uint32_t bytes)
    : rpc_(rpc),
      bytes_(bytes),
      data_(static_cast<std::byte*>(rpc.allocate(kSystemHeap, kCached, static_cast<int>(bytes)))) {
  if (data_ == nullptr) {
    fail(Status::kOutOfMemory, "cannot allocate ", bytes, " bytes to share with the DSP",
         descriptor_shortage());
  }
  fd_ = rpc.fd_of(data_);
  // Libraries before v1.0.0 do not register their own memory, and would copy it in each call.
  if (rpc.register_buffer != nullptr) rpc.register_buffer(data_, static_cast<int>(bytes), fd_);
}

SharedBuffer::~SharedBuffer() {
  if (origin_.is_inherited()) return;
  const SignalsBlocked blocked;
  if (rpc_.register_buffer != nullptr) rpc_.register_buffer(data_, static_cast<int>(bytes_), -1);
  rpc_.release(data_);
}

void SharedBuffer::sync(CpuAccess moment) const {
  rpc_.emulate_sync != nullptr ? rpc_.emulate_sync(fd_, moment == CpuAccess::kEnd)
                               : sync_dma_buf(fd_, moment);
}

Mapping::Mapping(Connection& connection, const SharedBuffer& buffer)
    : connection_(connection), buffer_(buffer) {
  constexpr int kMapByFd = 2;
  const FastRpc& rpc = connection.rpc();
  const SignalsBlocked blocked;
  int result = 0;
  if (rpc.map != nullptr) {
    result = rpc.map(FastRpc::kComputeDomain, buffer.fd(), buffer.data(), 0, buffer.bytes(), kMapByFd);
    if (result == 0) return;
  }
  // Only a call shows whether the DSP's process has ended, after which every mapping would fail. It also
  // makes ours the DSP that this thread called last, which the older request needs.
  std::string explanation = rpc.explain(result);
  connection.require_alive();
  // The kernels of phones from 2020 lack the first request. A refusal by the DSP itself stands.
  if (rpc.map_to_address != nullptr &&
      (result == -1 || static_cast<uint32_t>(result) < FastRpc::kRaisedOnDsp)) {
    result = rpc.map_to_address(buffer.fd(), 0, reinterpret_cast<uintptr_t>(buffer.data()), buffer.bytes(),
                                &address_);
    if (result == 0) return;
    explanation = rpc.explain(result);
  }
  fail(Status::kDevice, "the DSP cannot map ", buffer.bytes(), " bytes: ", explanation);
}

Mapping::~Mapping() {
  if (connection_.is_inherited()) return;
  const SignalsBlocked blocked;
  if (address_ == 0) {
    connection_.rpc().unmap(FastRpc::kComputeDomain, buffer_.fd(), buffer_.data(), buffer_.bytes());
  } else if (!connection_.is_lost()) {
    // After a loss, the address may be another buffer's.
    connection_.rpc().unmap_address(address_, buffer_.bytes());
  }
}

bool passes_offsets_in_pages(Connection& connection) {
  constexpr uint32_t kMarker = 0x53544146;
  const SharedBuffer page(connection.rpc(), 4 * dsp::kVectorBytes);
  std::memset(page.data(), 0, page.bytes());
  std::memcpy(page.data() + dsp::kVectorBytes, &kMarker, sizeof(kMarker));
  return connection.peek({page.data() + dsp::kVectorBytes, sizeof(kMarker)}) == kMarker;
}

}  // namespace staffa::hexagon
