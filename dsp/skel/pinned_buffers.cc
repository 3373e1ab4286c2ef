#include "skel/pinned_buffers.h"

#include "skel/imports.h"

namespace staffa::dsp {

void drop_cached_lines(const Buffer& buffer) {
  qurt_mem_cache_clean(reinterpret_cast<uintptr_t>(buffer.data), buffer.bytes, kCacheFlushAndInvalidate,
                       kDataCache);
}

void drop_all_cached_lines() { qurt_mem_cache_clean(0, 0, kCacheFlushAndInvalidateAll, kDataCache); }

uint8_t* map_buffer(const MappedBuffer& mapped, uint32_t bytes) {
  void* address = reinterpret_cast<void*>(mapped.address);
  if (address == nullptr && HAP_mmap_get(mapped.fd, &address, nullptr) != 0) return nullptr;
  drop_cached_lines({address, bytes});
  return static_cast<uint8_t*>(address);
}

void unmap_buffer(const MappedBuffer& mapped, const Buffer& buffer) {
  if (buffer.data == nullptr) return;
  drop_cached_lines(buffer);
  if (mapped.address == 0) HAP_mmap_put(mapped.fd);
}

PinnedBuffers::~PinnedBuffers() {
  for (const Entry& entry : entries_) unmap_buffer(entry.mapped, entry.buffer);
}

Reply PinnedBuffers::pin(const PinRequest& request) {
  for (uint32_t i = 0; i < kMaxPinned; ++i) {
    if (entries_[i].buffer.data != nullptr) continue;
    uint8_t* data = map_buffer(request.buffer, request.bytes);
    if (data == nullptr) return {Status::kNotMapped};
    entries_[i] = {{data, request.bytes}, request.buffer};
    return {Status::kOk, i + 1};
  }
  return {Status::kNoMemory};
}

Reply PinnedBuffers::unpin(uint32_t number) {
  if (find(number).data == nullptr) return {Status::kBadRequest};
  Entry& entry = entries_[number - 1];
  unmap_buffer(entry.mapped, entry.buffer);
  entry = {};
  return {Status::kOk};
}

}  // namespace staffa::dsp
