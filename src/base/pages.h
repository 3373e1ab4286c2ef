// Memory as the operating system gives it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace staffa {

int64_t page_bytes();

// These two give null when there is no memory. Pages take none until they are touched.
std::shared_ptr<void> allocate_pages(size_t size);
void* allocate_aligned(size_t size, size_t alignment);
void free_aligned(void* memory);

// Whole pages of a mapped file leave the process's memory, and come back when they are read.
void drop_mapped_pages(std::span<const std::byte> pages);

}  // namespace staffa
