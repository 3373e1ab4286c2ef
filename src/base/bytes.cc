#include "base/bytes.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/pages.h"

namespace staffa {

AlignedBuffer::AlignedBuffer(int64_t size) {
  const auto padded = static_cast<size_t>(checked_add(size, kAlignment) / kAlignment * kAlignment);
  void* memory = allocate_aligned(padded, kAlignment);
  if (memory == nullptr) fail(Status::kOutOfMemory, "cannot allocate ", size, " bytes");
  data_.reset(static_cast<std::byte*>(std::memset(memory, 0, padded)));
}

void AlignedBuffer::Free::operator()(std::byte* data) const { free_aligned(data); }

void release_pages(const SharedBytes& shared) {
  if (!shared.is_mapped_file) return;
  const int64_t page = page_bytes();
  const auto start = reinterpret_cast<intptr_t>(shared.bytes.data());
  const int64_t first = round_up(start, page);
  const int64_t end = (start + std::ssize(shared.bytes)) / page * page;
  if (first < end) drop_mapped_pages(shared.bytes.subspan(first - start, end - first));
}

SharedBytes SharedBytes::copy_of(std::span<const std::byte> source) {
  auto buffer = std::make_shared<AlignedBuffer>(std::ssize(source));
  std::ranges::copy(source, buffer->data());
  return {buffer, {buffer->data(), source.size()}};
}

}  // namespace staffa
