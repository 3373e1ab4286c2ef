// Buffers that stay mapped between runs: weights, caches and streams' state.
#pragma once

#include "protocol/calls.h"

namespace staffa::dsp {

struct Buffer {
  void* data;
  uint32_t bytes;
};

// The driver keeps caches right only for a call's arguments. Mapped memory is ours to look after: stale
// lines must not hide what the host wrote, and dirty ones must not land in pages that were given back.
// The first gives null on failure.
uint8_t* map_buffer(const MappedBuffer& mapped, uint32_t bytes);
void unmap_buffer(const MappedBuffer& mapped, const Buffer& buffer);
void drop_cached_lines(const Buffer& buffer);
// It takes as long as the cache is large, where the other takes as long as the buffer is.
void drop_all_cached_lines();

class PinnedBuffers {
 public:
  PinnedBuffers() = default;
  ~PinnedBuffers();
  PinnedBuffers(const PinnedBuffers&) = delete;
  PinnedBuffers& operator=(const PinnedBuffers&) = delete;

  Reply pin(const PinRequest& request);
  Reply unpin(uint32_t number);
  // Empty for a number that is not pinned.
  Buffer find(uint32_t number) const {
    return number - 1 < kMaxPinned ? entries_[number - 1].buffer : Buffer{};
  }

 private:
  struct Entry {
    Buffer buffer;
    MappedBuffer mapped;
  };

  Entry entries_[kMaxPinned]{};
};

}  // namespace staffa::dsp
