#include "base/open_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "base/system.h"

namespace staffa {
namespace {

void check_call(bool succeeded) {
  if (!succeeded) fail(Status::kIo, last_system_error());
}

size_t count_moved_by(const auto& call) {
  ssize_t count = call();
  while (count < 0 && errno == EINTR) count = call();
  check_call(count >= 0);
  return count;
}

}  // namespace

std::unique_ptr<OpenFile> OpenFile::to_read(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  check_call(descriptor >= 0);
  return std::make_unique<OpenFile>(descriptor);
}

std::unique_ptr<OpenFile> OpenFile::create(const std::filesystem::path& path,
                                           const std::filesystem::path& like) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 && errno == EEXIST) return nullptr;
  check_call(descriptor >= 0);
  if (struct stat status{}; stat(like.c_str(), &status) == 0) fchmod(descriptor, status.st_mode & 07777);
  return std::make_unique<OpenFile>(descriptor);
}

OpenFile::~OpenFile() { close(static_cast<int>(handle_)); }

size_t OpenFile::size() const {
  struct stat status{};
  check_call(fstat(static_cast<int>(handle_), &status) == 0);
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

size_t OpenFile::read_some(std::span<std::byte> bytes) const {
  return count_moved_by([&] { return read(static_cast<int>(handle_), bytes.data(), bytes.size()); });
}

size_t OpenFile::write_some(std::span<const std::byte> bytes) const {
  return count_moved_by([&] { return write(static_cast<int>(handle_), bytes.data(), bytes.size()); });
}

void OpenFile::flush_to_disk() const { check_call(fsync(static_cast<int>(handle_)) == 0); }

std::shared_ptr<void> OpenFile::map(size_t size) const {
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), 0);
  check_call(mapping != MAP_FAILED);
  return {mapping, [=](void* base) { munmap(base, size); }};
}

void rename_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  check_call(std::rename(from.c_str(), to.c_str()) == 0);
}

}  // namespace staffa
