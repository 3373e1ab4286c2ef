// Memory that is shared with a device or another process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace staffa {

// On a board whose caches are not coherent, the CPU may use a dma-buf only between these two.
enum class CpuAccess : uint8_t { kBegin, kEnd };
void sync_dma_buf(int descriptor, CpuAccess moment);

// A private copy of shared pages, which a forked child can put in their place.
class PageSnapshot {
 public:
  // `pages` starts at a page. Without the memory for a copy, it holds none.
  explicit PageSnapshot(std::span<std::byte> pages) noexcept;
  ~PageSnapshot();
  PageSnapshot(const PageSnapshot&) = delete;
  PageSnapshot& operator=(const PageSnapshot&) = delete;

  // With no copy, the pages become inaccessible: they must not stay shared.
  void replace_pages() noexcept;

 private:
  [[maybe_unused]] std::span<std::byte> pages_;
  [[maybe_unused]] void* copy_;
};

// The start of a dma-buf, or of any other file, mapped for reading and writing.
class MappedDescriptor {
 public:
  // It maps `needed` bytes, more up to `wanted` if the file has them, and then the rest of the last page.
  MappedDescriptor(int descriptor, size_t needed, size_t wanted);
  ~MappedDescriptor();
  MappedDescriptor(const MappedDescriptor&) = delete;
  MappedDescriptor& operator=(const MappedDescriptor&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }
  // A duplicate, so the caller may close its own.
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::span<std::byte> bytes_;
};

}  // namespace staffa
