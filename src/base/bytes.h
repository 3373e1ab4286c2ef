// Blocks of memory: writable and owned by one, or read-only and shared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace staffa {

// Zeroed memory, aligned for any vector unit.
class AlignedBuffer {
 public:
  static constexpr int64_t kAlignment = 128;

  AlignedBuffer() = default;
  explicit AlignedBuffer(int64_t size);

  std::byte* data() const { return data_.get(); }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Free> data_;
};

// Bytes that stay valid for as long as any copy or slice of them lives.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;
  bool is_mapped_file = false;

  static SharedBytes copy_of(std::span<const std::byte> source);

  // `part` must lie within `bytes`.
  SharedBytes slice(std::span<const std::byte> part) const { return {owner, part, is_mapped_file}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// Says that the bytes will not be read soon. Those of a mapped file then leave the process's memory, and
// come back if they are read after all.
void release_pages(const SharedBytes& shared);

}  // namespace staffa
