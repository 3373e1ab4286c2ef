// Reads or maps whole files, and writes them all at once or not at all.
#pragma once

#include <filesystem>
#include <span>

#include "base/bytes.h"
#include "base/open_file.h"

namespace staffa {

enum class FileAccess : uint8_t {
  kCopied,  // The bytes do not depend on the file afterwards.
  kMapped,  // They change with it, and reading beyond a new end raises SIGBUS. A pipe is still copied.
};

SharedBytes read_file(const std::filesystem::path& path, FileAccess access = FileAccess::kCopied);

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
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::unique_ptr<OpenFile> file_;
};

}  // namespace staffa
