// The bytes of a model: a DLC, or any other file that Staffa reads.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IDLCONTAINER_HPP
#define STAFFA_SNPE_IDLCONTAINER_HPP

#include "DlSystem/String.hpp"
#include "staffa-zdl/handles.hpp"

namespace zdl {
namespace DlContainer {

struct DlcRecord {
  DlcRecord() = default;
  DlcRecord(std::string own_name) : name(std::move(own_name)) {}

  std::string name;
  std::vector<uint8_t> data;
};

class IDlContainer {
 public:
  static std::unique_ptr<IDlContainer> open(std::vector<uint8_t> bytes) {
    // A package may yet supply what is not supported, or the chosen outputs may not need it.
    if (detail::open_model(bytes, DlSystem::StringList()) == nullptr &&
        DlSystem::getLastErrorCode() != detail::code_of(STAFFA_UNSUPPORTED)) {
      return nullptr;
    }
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
    detail::fail(detail::Code::SNPE_DLCONTAINER_READ_FAILURE,
                 "cannot read '" + path + "': " + std::strerror(errno));
    return nullptr;
  }

  // Writes the bytes that it was opened from, since it holds no cache. On failure an existing file is
  // untouched.
  bool save(const std::string& path) const {
    const std::string temporary = path + ".partial";
    std::ofstream file(temporary, std::ios::binary);
    file.write(reinterpret_cast<const char*>(bytes_.data()), static_cast<std::streamsize>(bytes_.size()));
    file.close();
    if (file && std::rename(temporary.c_str(), path.c_str()) == 0) return true;
    detail::fail(detail::Code::SNPE_DLCONTAINER_WRITE_FAILURE,
                 "cannot write '" + path + "': " + std::strerror(errno));
    std::remove(temporary.c_str());
    return false;
  }

  // These two leave an error, and nothing else.
  template <typename Name>
  void getCatalog(std::set<Name>&) const {
    refuse_records();
  }
  bool getRecord(const std::string&, DlcRecord&) const { return refuse_records(); }

  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  explicit IDlContainer(std::vector<uint8_t> bytes) : bytes_(std::move(bytes)) {}

  static bool refuse_records() {
    return detail::fail(
        detail::Code::SNPE_DLCONTAINER_MISSING_RECORDS,
        "Staffa does not give a container's records; open a DLC as a ZIP archive to read them");
  }

  std::vector<uint8_t> bytes_;
};

}  // namespace DlContainer
}  // namespace zdl

#endif
