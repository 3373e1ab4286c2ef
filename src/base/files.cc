#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <vector>

#include "base/error.h"

namespace staffa {
namespace {

namespace fs = std::filesystem;

std::string last_system_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_read(const fs::path& path) {
  const std::string cause = last_system_error();
  fail(Status::kIo, "cannot read ", quote(path.native()), ": ", cause);
}

SharedBytes read_to_end(int descriptor, const fs::path& path) {
  constexpr size_t kChunk = 1 << 16;
  std::vector<std::byte> bytes;
  for (size_t used = 0;;) {
    bytes.resize(used + kChunk);
    const ssize_t count = read(descriptor, bytes.data() + used, kChunk);
    if (count == 0) return SharedBytes::copy_of({bytes.data(), used});
    if (count < 0 && errno != EINTR) fail_to_read(path);
    if (count > 0) used += count;
  }
}

}  // namespace

SharedBytes map_file(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_read(path);
  const std::shared_ptr<void> closer(nullptr, [=](void*) { close(descriptor); });

  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_to_read(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_to_end(descriptor, path);
  const auto size = static_cast<size_t>(status.st_size);
  void* base = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (base == MAP_FAILED) fail_to_read(path);
  return {std::shared_ptr<void>(base, [=](void* mapping) { munmap(mapping, size); }),
          {static_cast<const std::byte*>(base), size},
          true};
}

MappedDescriptor::MappedDescriptor(int descriptor, size_t needed, size_t wanted) {
  struct stat status{};
  const bool is_regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const auto held = static_cast<size_t>(status.st_size);
  if (is_regular && held < needed) {
    fail(Status::kInvalidArgument, "descriptor ", descriptor, " holds ", held, " bytes, not ", needed);
  }
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t size = (std::clamp(held, needed, wanted) + page - 1) / page * page;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  void* base =
      descriptor_ >= 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0) : MAP_FAILED;
  if (base == MAP_FAILED) {
    const std::string cause = last_system_error();
    if (descriptor_ >= 0) close(descriptor_);
    fail(Status::kIo, "cannot map ", needed, " bytes of descriptor ", descriptor, ": ", cause);
  }
  bytes_ = {static_cast<std::byte*>(base), size};
}

MappedDescriptor::~MappedDescriptor() {
  munmap(bytes_.data(), bytes_.size());
  close(descriptor_);
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  std::error_code ignored;
  const fs::file_status existing = fs::status(path, ignored);
  if (fs::exists(existing)) {
    // Renaming over a folder or a device would replace it; renaming over a link would break it.
    if (!fs::is_regular_file(existing)) {
      fail(Status::kIo, "cannot write ", quote(path.native()), ": it exists and is not a regular file");
    }
    path_ = fs::canonical(path);
  }
  static std::atomic<unsigned> serial;
  do {
    temporary_ = path_.parent_path() / concat(".staffa-", getpid(), "-", serial++, ".tmp");
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_to_write();
  if (fs::exists(existing)) fs::permissions(temporary_, existing.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to_write();
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail_to_write();
  close(descriptor_);
  descriptor_ = -1;
}

void AtomicFile::fail_to_write() const {
  const std::string cause = last_system_error();
  fail(Status::kIo, "cannot write ", quote(path_.native()), ": ", cause);
}

}  // namespace staffa
