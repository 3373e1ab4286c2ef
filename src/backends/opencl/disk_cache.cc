#include "backends/opencl/disk_cache.h"

#include <xxhash.h>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/paths.h"

namespace staffa::opencl {
namespace {

namespace fs = std::filesystem;

std::string hashed_name(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return concat(std::hex, hash.high64, "-", hash.low64);
}

// It covers the key too, so a file under another's name is damaged.
std::string checksum_line(std::string_view key, std::string_view contents) {
  return hashed_name(hashed_name(key) + hashed_name(contents)) + '\n';
}

}  // namespace

DiskCache::DiskCache(const fs::path& root, std::string_view owner) {
  try {
    folder_ = fs::absolute(root.empty() ? cache_folder() : root) / "opencl" / hashed_name(owner);
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) fail(Status::kIo, "cannot make ", quote_path(folder_), ": ", error.message());
    const AtomicFile probe(folder_ / "probe");
  } catch (const std::runtime_error& error) {
    trouble_ = concat("the GPU's kernels are compiled anew at each start, since ", error.what(),
                      "; name a folder for them in STAFFA_CACHE");
  }
}

std::optional<std::string> DiskCache::find(std::string_view key) const try {
  if (folder_.empty()) return std::nullopt;
  const SharedBytes file = read_file(folder_ / hashed_name(key));
  const std::string_view contents = file.text().substr(file.text().find('\n') + 1);
  if (!file.text().starts_with(checksum_line(key, contents))) return std::nullopt;
  return std::string(contents);
} catch (const Error&) {
  return std::nullopt;
}

void DiskCache::store(std::string_view key, std::string_view contents) const try {
  if (trouble_) return;
  AtomicFile file(folder_ / hashed_name(key));
  const std::string line = checksum_line(key, contents);
  file.write(std::as_bytes(std::span(line)));
  file.write(std::as_bytes(std::span(contents)));
  file.commit();
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a full disk must not stop a model.
}

}  // namespace staffa::opencl
