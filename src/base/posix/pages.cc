#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace staffa {

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::shared_ptr<void> allocate_pages(size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  // Most of a large file's time goes into page faults.
  madvise(pages, size, MADV_HUGEPAGE);
  return {pages, [=](void* base) { munmap(base, size); }};
}

void* allocate_aligned(size_t size, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void free_aligned(void* memory) { std::free(memory); }

void drop_mapped_pages(std::span<const std::byte> pages) {
  madvise(const_cast<std::byte*>(pages.data()), pages.size(), MADV_DONTNEED);
}

}  // namespace staffa
