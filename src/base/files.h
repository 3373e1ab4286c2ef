// Reads files by mapping them, and writes them all at once or not at all.
#pragma once

#include <filesystem>
#include <span>

#include "base/bytes.h"

namespace staffa {

// A file that cannot be mapped, such as a pipe, is read into memory.
SharedBytes map_file(const std::filesystem::path& path);

// Maps the first `size` bytes of a dma-buf, or of any other file, for reading and writing.
std::shared_ptr<std::byte> map_descriptor(int descriptor, size_t size);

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
