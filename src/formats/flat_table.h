// Reads the FlatBuffers of other projects by slot number. Every access is checked, and may lie at any
// alignment.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace staffa {

// A field's place in its table, as a number or as a member of an enum of the table's fields.
struct FlatSlot {
  template <typename Field>
  FlatSlot(Field field) : number(static_cast<int>(field)) {}

  int number;
};

// One that is absent has no fields, so each of them reads as its default.
class FlatTable {
 public:
  FlatTable() = default;
  static FlatTable root(const SharedBytes& buffer);

  bool has(FlatSlot slot) const { return field(slot) != 0; }
  // Whether a later version of the schema has put something in this slot or after it.
  bool has_beyond(FlatSlot first) const;

  template <typename T>
  T number(FlatSlot slot, T fallback = {}) const {
    return has(slot) ? read<T>(field(slot)) : fallback;
  }
  bool flag(FlatSlot slot, bool fallback = false) const {
    return number<uint8_t>(slot, fallback ? 1 : 0) != 0;
  }

  // A vector of `Stored`, converted.
  template <typename Stored, typename T = Stored>
  std::vector<T> numbers(FlatSlot slot) const {
    const std::span<const std::byte> stored = vector(slot, sizeof(Stored));
    std::vector<Stored> items(stored.size() / sizeof(Stored));
    if (!items.empty()) std::memcpy(items.data(), stored.data(), stored.size());
    return {items.begin(), items.end()};
  }
  SharedBytes bytes(FlatSlot slot, size_t element_size = 1) const {
    return buffer_.slice(vector(slot, element_size));
  }
  // A vector of bytes whose offset and length have 64 bits.
  SharedBytes far_bytes(FlatSlot slot) const;
  std::string text(FlatSlot slot) const { return std::string(bytes(slot).text()); }
  std::vector<std::string> texts(FlatSlot slot) const;
  FlatTable table(FlatSlot slot) const {
    return has(slot) ? FlatTable(buffer_, follow(field(slot))) : FlatTable();
  }
  std::vector<FlatTable> tables(FlatSlot slot) const;

 private:
  FlatTable(SharedBytes buffer, uint64_t start);

  std::span<const std::byte> range(uint64_t start, uint64_t size) const;
  template <typename T>
  T read(uint64_t start) const {
    T value;
    std::memcpy(&value, range(start, sizeof(T)).data(), sizeof(T));
    return value;
  }
  uint64_t field(FlatSlot slot) const;
  uint64_t follow(uint64_t offset_at) const { return offset_at + read<uint32_t>(offset_at); }
  std::span<const std::byte> vector_at(uint64_t start, size_t element_size) const;
  std::span<const std::byte> vector(FlatSlot slot, size_t element_size) const;
  std::vector<uint64_t> items(FlatSlot slot) const;

  SharedBytes buffer_;
  uint64_t start_ = 0;
  uint64_t slots_start_ = 0;
  int slot_count_ = 0;
};

}  // namespace staffa
