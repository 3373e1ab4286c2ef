// A file as the operating system opens it. Failures have kIo and the system's words, without the file's name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace staffa {

class OpenFile {
 public:
  static std::unique_ptr<OpenFile> to_read(const std::filesystem::path& path);
  // Null if the name is taken. It gets the permissions of `like`, if that exists.
  static std::unique_ptr<OpenFile> create(const std::filesystem::path& path,
                                          const std::filesystem::path& like);

  explicit OpenFile(intptr_t handle) : handle_(handle) {}
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  // 0 for a pipe or a device.
  size_t size() const;
  // Gives how many bytes it read, which is 0 at the end.
  size_t read_some(std::span<std::byte> bytes) const;
  size_t write_some(std::span<const std::byte> bytes) const;
  void flush_to_disk() const;
  // Read-only. It outlives this object.
  std::shared_ptr<void> map(size_t size) const;

 private:
  intptr_t handle_;
};

// In one step, in place of any file of that name.
void rename_over(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace staffa
