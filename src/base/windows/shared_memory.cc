// Windows has neither dma-bufs nor forks.
#include "base/shared_memory.h"

#include "base/error.h"

namespace staffa {

// Its driver keeps the caches coherent.
void sync_dma_buf(int /*descriptor*/, CpuAccess /*moment*/) {}

PageSnapshot::PageSnapshot(std::span<std::byte> pages) noexcept : pages_(pages), copy_(nullptr) {}
PageSnapshot::~PageSnapshot() = default;
void PageSnapshot::replace_pages() noexcept {}

MappedDescriptor::MappedDescriptor(int descriptor, size_t /*needed*/, size_t /*wanted*/)
    : descriptor_(descriptor) {
  fail(Status::kUnsupported, "Windows has no dma-buf to import; allocate the buffer with Staffa instead");
}

MappedDescriptor::~MappedDescriptor() = default;

}  // namespace staffa
