#include "base/arena_layout.h"

#include "base/arithmetic.h"
#include "base/bytes.h"

namespace staffa {

int64_t ArenaLayout::add(int64_t size, int64_t first, int64_t last) {
  return add_within(INT64_MAX, size, first, last).value();
}

std::optional<int64_t> ArenaLayout::add_within(int64_t limit, int64_t size, int64_t first, int64_t last) {
  constexpr int64_t kAlignment = AlignedBuffer::kAlignment;
  size = checked_mul(ceil_div(std::max<int64_t>(size, 1), kAlignment), kAlignment);
  std::erase_if(alive_, [&](const auto& entry) { return entry.second.last < first; });
  int64_t offset = 0;
  for (const auto& [start, block] : alive_) {
    if (start - offset >= size) break;
    offset = start + block.size;
  }
  if (checked_add(offset, size) > limit) return std::nullopt;
  alive_.emplace(offset, Block{size, last});
  size_ = std::max(size_, offset + size);
  return offset;
}

}  // namespace staffa
