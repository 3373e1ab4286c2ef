#include "formats/flat_table.h"

#include "base/error.h"

namespace staffa {

FlatTable FlatTable::root(const SharedBytes& buffer) {
  FlatTable whole;
  whole.buffer_ = buffer;
  return {buffer, whole.follow(0)};
}

// A table points to its vtable: two sizes, and then an offset for each slot.
FlatTable::FlatTable(SharedBytes buffer, uint64_t start) : buffer_(std::move(buffer)), start_(start) {
  const uint64_t vtable = start - static_cast<uint64_t>(int64_t{read<int32_t>(start)});
  slots_start_ = vtable + 4;
  slot_count_ = static_cast<int>(range(vtable, read<uint16_t>(vtable)).size() / 2) - 2;
}

std::span<const std::byte> FlatTable::range(uint64_t start, uint64_t size) const {
  require(start <= buffer_.bytes.size() && size <= buffer_.bytes.size() - start,
          "it is damaged or cut short: a table points outside the file");
  return buffer_.bytes.subspan(start, size);
}

uint64_t FlatTable::field(FlatSlot slot) const {
  const uint16_t offset = slot.number < slot_count_ ? read<uint16_t>(slots_start_ + 2 * slot.number) : 0;
  return offset != 0 ? start_ + offset : 0;
}

bool FlatTable::has_beyond(FlatSlot first) const {
  for (int slot = first.number; slot < slot_count_; ++slot) {
    if (has(slot)) return true;
  }
  return false;
}

std::span<const std::byte> FlatTable::vector_at(uint64_t start, size_t element_size) const {
  return range(start + sizeof(uint32_t), uint64_t{read<uint32_t>(start)} * element_size);
}

std::span<const std::byte> FlatTable::vector(FlatSlot slot, size_t element_size) const {
  return has(slot) ? vector_at(follow(field(slot)), element_size) : std::span<const std::byte>();
}

SharedBytes FlatTable::far_bytes(FlatSlot slot) const {
  if (!has(slot)) return {};
  const uint64_t start = field(slot) + read<uint64_t>(field(slot));
  const auto size = read<uint64_t>(start);
  return buffer_.slice(range(start + sizeof(uint64_t), size));
}

std::vector<uint64_t> FlatTable::items(FlatSlot slot) const {
  const std::span<const std::byte> offsets = vector(slot, sizeof(uint32_t));
  std::vector<uint64_t> starts;
  for (size_t at = 0; at < offsets.size(); at += sizeof(uint32_t))
    starts.push_back(follow(&offsets[at] - buffer_.bytes.data()));
  return starts;
}

std::vector<std::string> FlatTable::texts(FlatSlot slot) const {
  std::vector<std::string> all;
  size_t total = 0;
  for (const uint64_t start : items(slot)) {
    // Many items may point to one long string.
    total += all.emplace_back(buffer_.slice(vector_at(start, 1)).text()).size();
    require(total <= buffer_.bytes.size(), "it is damaged: a list of names is longer than the file");
  }
  return all;
}

std::vector<FlatTable> FlatTable::tables(FlatSlot slot) const {
  std::vector<FlatTable> all;
  for (const uint64_t start : items(slot)) all.push_back({buffer_, start});
  return all;
}

}  // namespace staffa
