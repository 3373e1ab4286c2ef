#include "base/shared_memory.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/pages.h"
#include "base/system.h"

namespace staffa {

void sync_dma_buf(int descriptor, CpuAccess moment) {
  dma_buf_sync request{};
  request.flags = DMA_BUF_SYNC_RW | (moment == CpuAccess::kBegin ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END);
  while (ioctl(descriptor, DMA_BUF_IOCTL_SYNC, &request) != 0) {
    // A kernel before 4.6 lacks the request.
    if (errno == ENOTTY) return;
    if (errno == EINTR || errno == EAGAIN) continue;
    const std::string cause = last_system_error();
    fail(Status::kDevice, "cannot clean the CPU's cache of shared memory: ", cause);
  }
}

PageSnapshot::PageSnapshot(std::span<std::byte> pages) noexcept
    : pages_(pages),
      copy_(mmap(nullptr, pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (copy_ != MAP_FAILED) std::memcpy(copy_, pages.data(), pages.size());
}

PageSnapshot::~PageSnapshot() {
  if (copy_ != MAP_FAILED) munmap(copy_, pages_.size());
}

void PageSnapshot::replace_pages() noexcept {
  const size_t size = pages_.size();
  if (copy_ != MAP_FAILED &&
      mremap(copy_, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages_.data()) != MAP_FAILED) {
    copy_ = MAP_FAILED;
  } else {
    mprotect(pages_.data(), size, PROT_NONE);
  }
}

MappedDescriptor::MappedDescriptor(int descriptor, size_t needed, size_t wanted) {
  struct stat status{};
  const bool is_regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const auto held = static_cast<size_t>(status.st_size);
  if (is_regular && held < needed) {
    fail(Status::kInvalidArgument, "descriptor ", descriptor, " holds ", held, " bytes, not ", needed);
  }
  const auto page = static_cast<size_t>(page_bytes());
  const size_t size = (std::clamp(held, needed, wanted) + page - 1) / page * page;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  void* base =
      descriptor_ >= 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0) : MAP_FAILED;
  if (base == MAP_FAILED) {
    const std::string cause = last_system_error();
    if (descriptor_ >= 0) close(descriptor_);
    fail(Status::kIo, "cannot map ", needed, " bytes of descriptor ", descriptor, ": ", cause);
  }
  bytes_ = {static_cast<std::byte*>(base), size};
}

MappedDescriptor::~MappedDescriptor() {
  munmap(bytes_.data(), bytes_.size());
  close(descriptor_);
}

}  // namespace staffa
