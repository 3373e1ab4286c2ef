#include "base/files.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <system_error>

#include "base/error.h"
#include "base/pages.h"
#include "base/paths.h"
#include "base/system.h"

namespace staffa {
namespace {

namespace fs = std::filesystem;

// `expected` may be wrong: a pipe has no size, and a file may be changing.
SharedBytes read_to_end(const OpenFile& file, size_t expected) {
  constexpr size_t kLeastRoom = 1 << 16;
  std::shared_ptr<void> memory;
  size_t room = 0;
  for (size_t used = 0;;) {
    if (used == room) {
      room = std::max(2 * room, expected + kLeastRoom);
      std::shared_ptr<void> larger = allocate_pages(room);
      if (larger == nullptr) fail(Status::kOutOfMemory, "cannot allocate ", room, " bytes");
      if (used > 0) std::memcpy(larger.get(), memory.get(), used);
      memory = std::move(larger);
    }
    auto* bytes = static_cast<std::byte*>(memory.get());
    const size_t count = file.read_some({bytes + used, room - used});
    if (count == 0) return {memory, {bytes, used}};
    used += count;
  }
}

void writing(const fs::path& path, const auto& work) {
  with_context([&] { return "cannot write " + quote_path(path); }, work);
}

}  // namespace

SharedBytes read_file(const fs::path& path, FileAccess access) {
  const auto read = [&]() -> SharedBytes {
    const std::unique_ptr<OpenFile> file = OpenFile::to_read(path);
    const size_t size = file->size();
    if (access == FileAccess::kCopied || size == 0) return read_to_end(*file, size);
    const std::shared_ptr<void> mapping = file->map(size);
    return {mapping, {static_cast<const std::byte*>(mapping.get()), size}, true};
  };
  return with_context([&] { return "cannot read " + quote_path(path); }, read);
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  writing(path, [&] {
    std::error_code ignored;
    if (const fs::file_status existing = fs::status(path, ignored); fs::exists(existing)) {
      // Renaming over a folder or a device would replace it; renaming over a link would break it.
      if (!fs::is_regular_file(existing)) fail(Status::kIo, "it exists and is not a regular file");
      path_ = fs::canonical(path);
    }
    static std::atomic<unsigned> serial;
    while (file_ == nullptr) {
      temporary_ = path_.parent_path() / concat(".staffa-", process_id(), "-", serial++, ".tmp");
      file_ = OpenFile::create(temporary_, path_);
    }
  });
}

AtomicFile::~AtomicFile() {
  file_.reset();
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  writing(path_, [&] {
    while (!bytes.empty()) bytes = bytes.subspan(file_->write_some(bytes));
  });
}

void AtomicFile::commit() {
  writing(path_, [&] {
    file_->flush_to_disk();
    file_.reset();
    rename_over(temporary_, path_);
  });
  temporary_.clear();
}

}  // namespace staffa
