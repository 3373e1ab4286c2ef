// What is slow to make and safe to lose: a file for each entry, with a checksum. Processes may share it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace staffa::opencl {

class DiskCache {
 public:
  // An empty `root` is the user's cache folder. Only the same `owner` finds an entry again.
  DiskCache(const std::filesystem::path& root, std::string_view owner);

  // Set when nothing can be stored: a sentence that says so.
  const std::optional<std::string>& trouble() const { return trouble_; }

  // A damaged entry is a missing one.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view contents) const;

 private:
  std::filesystem::path folder_;
  std::optional<std::string> trouble_;
};

}  // namespace staffa::opencl
