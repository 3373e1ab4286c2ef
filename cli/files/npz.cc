#include "files/npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "console.h"
#include "files/file.h"

namespace staffa::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kLongestName = 0xFFFF;

void check_read(bool succeeded) {
  if (!succeeded) fail("it is not a readable .npz file: it may be cut short or damaged");
}

std::string entry_name(unzFile archive) {
  unz_file_info64 entry{};
  std::string name(kLongestName, '\0');
  check_read(unzGetCurrentFileInfo64(archive, &entry, name.data(), name.size(), nullptr, 0, nullptr, 0) ==
             UNZ_OK);
  name.resize(entry.size_filename);
  return name;
}

std::string entry_bytes(unzFile archive) {
  check_read(unzOpenCurrentFile(archive) == UNZ_OK);
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  for (int count = 0; (count = unzReadCurrentFile(archive, chunk.data(), chunk.size())) != 0;) {
    check_read(count > 0);
    bytes.append(chunk.data(), count);
  }
  // Closing checks the CRC.
  check_read(unzCloseCurrentFile(archive) == UNZ_OK);
  return bytes;
}

bool write_bytes(zipFile archive, std::string_view bytes) {
  constexpr size_t kChunk = 1 << 30;
  for (size_t done = 0; done < bytes.size(); done += kChunk) {
    if (zipWriteInFileInZip(archive, &bytes[done], std::min(kChunk, bytes.size() - done)) != ZIP_OK) {
      return false;
    }
  }
  return true;
}

bool write_entry(zipFile archive, const std::string& key, const staffa_tensor& tensor) {
  constexpr unsigned kUtf8Names = 1U << 11;
  const std::string name = key + std::string(kSuffix);
  if (name.size() > kLongestName) {
    fail("an output's name has {} bytes, too many for an .npz file", key.size());
  }
  zip_fileinfo entry{};
  entry.tmz_date.tm_year = 1980;
  entry.tmz_date.tm_mday = 1;
  return zipOpenNewFileInZip4_64(archive, name.c_str(), &entry, nullptr, 0, nullptr, 0, nullptr, 0, 0, 0, 0,
                                 0, 0, nullptr, 0, 0, kUtf8Names,
                                 tensor.byte_size > INT32_MAX ? 1 : 0) == ZIP_OK &&
         write_bytes(archive, npy_header(tensor)) &&
         write_bytes(archive, {static_cast<const char*>(tensor.data), tensor.byte_size}) &&
         zipCloseFileInZip(archive) == ZIP_OK;
}

}  // namespace

std::map<std::string, Array> read_npz(const std::filesystem::path& path) {
  std::map<std::string, Array> arrays;
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.string().c_str()), unzClose);
  // An archive with no entries is only an end record. Minizip 1.1 does not open it, and 1.3 finds no first
  // entry.
  const bool has_entry = archive != nullptr && unzGoToFirstFile(archive.get()) == UNZ_OK;
  if (!has_entry && read_file(path).starts_with("PK\5\6")) return arrays;
  check_read(archive != nullptr);
  for (int next = unzGoToFirstFile(archive.get()); next != UNZ_END_OF_LIST_OF_FILE;
       next = unzGoToNextFile(archive.get())) {
    check_read(next == UNZ_OK);
    std::string name = entry_name(archive.get());
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    const std::string bytes = entry_bytes(archive.get());
    arrays[name] = with_context("array " + in_quotes(name), [&] { return parse_npy(bytes); });
  }
  return arrays;
}

void write_npz(const std::filesystem::path& path,
               const std::vector<std::pair<std::string, staffa_tensor>>& tensors) {
  const auto close = [](zipFile file) { return zipClose(file, nullptr); };
  std::unique_ptr<void, decltype(close)> archive(zipOpen64(path.string().c_str(), APPEND_STATUS_CREATE),
                                                 close);
  bool written = archive != nullptr;
  for (const auto& [name, tensor] : tensors) written = written && write_entry(archive.get(), name, tensor);
  if (!written || close(archive.release()) != ZIP_OK) fail("{}", std::strerror(errno));
}

}  // namespace staffa::cli
