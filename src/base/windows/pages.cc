#include "base/pages.h"

#include <malloc.h>

#include "base/windows/win32.h"

namespace staffa {

int64_t page_bytes() {
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  return system.dwPageSize;
}

std::shared_ptr<void> allocate_pages(size_t size) {
  void* pages = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (pages == nullptr) return nullptr;
  return {pages, [](void* base) { VirtualFree(base, 0, MEM_RELEASE); }};
}

void* allocate_aligned(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }

void free_aligned(void* memory) { _aligned_free(memory); }

// Unlocking pages that are not locked takes them out of the working set.
void drop_mapped_pages(std::span<const std::byte> pages) {
  VirtualUnlock(const_cast<std::byte*>(pages.data()), pages.size());
}

}  // namespace staffa
