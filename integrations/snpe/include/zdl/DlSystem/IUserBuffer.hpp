// The application's own memory.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IUSERBUFFER_HPP
#define STAFFA_SNPE_IUSERBUFFER_HPP

#include "DlSystem/TensorShape.hpp"
#include "staffa-zdl/encodings.hpp"

namespace zdl {
namespace detail {
class Port;
}

namespace DlSystem {

class UserBufferSource {
 public:
  enum class SourceType_t { UNKNOWN = 0, CPU = 1, GLBUFFER = 2 };

  UserBufferSource(SourceType_t type = SourceType_t::CPU) : type_(type) {}
  SourceType_t getSourceType() const { return type_; }

 private:
  SourceType_t type_;
};

// Staffa takes no GL buffers, so making a user buffer from this source is an error.
class UserBufferSourceGLBuffer : public UserBufferSource {
 public:
  UserBufferSourceGLBuffer() : UserBufferSource(SourceType_t::GLBUFFER) {}
};

class IUserBuffer {
 public:
  // The strides count bytes.
  IUserBuffer(void* address, size_t bytes, TensorShape strides, const UserBufferEncoding& encoding)
      : address_(address), bytes_(bytes), strides_(std::move(strides)), encoding_(encoding.copy()) {}

  bool setBufferAddress(void* address) {
    address_ = address;
    return address != nullptr;
  }
  bool setBufferAddressOffset(uint64_t offset) {
    offset_ = offset;
    return true;
  }
  size_t getSize() const { return bytes_; }
  // The bytes of the elements that the last run wrote.
  size_t getOutputSize() const { return written_; }
  const TensorShape& getStrides() const { return strides_; }
  UserBufferEncoding& getEncoding() { return *encoding_; }
  const UserBufferEncoding& getEncoding() const { return *encoding_; }

 private:
  friend class detail::Port;

  unsigned char* start() const { return static_cast<unsigned char*>(address_) + offset_; }

  void* address_;
  uint64_t offset_ = 0;
  size_t bytes_;
  TensorShape strides_;
  std::unique_ptr<UserBufferEncoding> encoding_;
  size_t written_ = 0;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
