// What a model says of one user-defined layer.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_UDLCONTEXT_HPP
#define STAFFA_SNPE_UDLCONTEXT_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

class UDLContext {
 public:
  UDLContext() = default;
  UDLContext(std::string name, std::string type, int32_t id, const std::string& blob)
      : name_(std::move(name)), type_(std::move(type)), id_(id), blob_(blob.begin(), blob.end()) {}

  const std::string& getName() const { return name_; }
  const std::string& getType() const { return type_; }
  int32_t getId() const { return id_; }
  size_t getSize() const { return blob_.size(); }
  const uint8_t* getBlob() const { return blob_.data(); }
  // The caller frees the copy with delete[].
  std::tuple<uint8_t*, size_t> getCopy() const {
    auto* bytes = new uint8_t[blob_.size()];
    std::copy(blob_.begin(), blob_.end(), bytes);
    return std::make_tuple(bytes, blob_.size());
  }

  void release() { blob_ = std::vector<uint8_t>(); }
  void clear() { *this = UDLContext(); }

 private:
  std::string name_;
  std::string type_;
  int32_t id_ = -1;
  std::vector<uint8_t> blob_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
