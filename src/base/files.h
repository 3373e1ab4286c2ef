// Reads files by mapping them, and writes them all at once or not at all.
#pragma once

#include <filesystem>
#include <span>

#include "base/bytes.h"

namespace staffa {

// A file that cannot be mapped, such as a pipe, is read into memory.
SharedBytes map_file(const std::filesystem::path& path);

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

// Writes under a temporary name beside `path`. Until `commit`, an existing file is untouched, and
// destruction leaves nothing behind.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace staffa
