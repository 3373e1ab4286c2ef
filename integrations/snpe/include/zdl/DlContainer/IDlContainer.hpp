// The bytes of a model: a DLC, or any other file that Staffa reads.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "DlSystem/String.hpp"
#include "staffa-zdl/handles.hpp"

namespace zdl {
namespace DlContainer {

class IDlContainer {
 public:
  static std::unique_ptr<IDlContainer> open(std::vector<uint8_t> bytes) {
    staffa_status status = STAFFA_OK;
    detail::open_model(bytes, DlSystem::StringList(), status);
    // A package may yet supply what is not supported, or the chosen outputs may not need it.
    if (status != STAFFA_OK && status != STAFFA_UNSUPPORTED) return nullptr;
    return std::unique_ptr<IDlContainer>(new IDlContainer(std::move(bytes)));
  }

  static std::unique_ptr<IDlContainer> open(const uint8_t* bytes, size_t size) {
    return open(bytes != nullptr ? std::vector<uint8_t>(bytes, bytes + size) : std::vector<uint8_t>());
  }

  static std::unique_ptr<IDlContainer> open(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    std::vector<uint8_t> bytes;
    std::vector<char> piece(1 << 16);
    while (file.read(piece.data(), static_cast<std::streamsize>(piece.size())).gcount() > 0)
      bytes.insert(bytes.end(), piece.begin(), piece.begin() + file.gcount());
    if (file.eof()) return open(std::move(bytes));
    detail::fail("cannot read '" + path + "': " + std::strerror(errno));
    return nullptr;
  }

  static std::unique_ptr<IDlContainer> open(const DlSystem::String& path) {
    return open(std::string(path.c_str()));
  }

  // Writes the bytes that it was opened from, since it holds no cache. On failure an existing file is
  // untouched.
  bool save(const std::string& path) const {
    const std::string temporary = path + ".partial";
    std::ofstream file(temporary, std::ios::binary);
    file.write(reinterpret_cast<const char*>(bytes_.data()), static_cast<std::streamsize>(bytes_.size()));
    file.close();
    if (file && std::rename(temporary.c_str(), path.c_str()) == 0) return true;
    detail::fail("cannot write '" + path + "': " + std::strerror(errno));
    std::remove(temporary.c_str());
    return false;
  }
  bool save(const DlSystem::String& path) const { return save(std::string(path.c_str())); }

  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  explicit IDlContainer(std::vector<uint8_t> bytes) : bytes_(std::move(bytes)) {}

  std::vector<uint8_t> bytes_;
};

}  // namespace DlContainer
}  // namespace zdl
