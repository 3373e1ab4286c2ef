// The application's own memory, and what its elements mean.
#pragma once

#include <cstdint>
#include <memory>

#include "DlSystem/TensorShape.hpp"

namespace zdl {
namespace detail {
class Port;
}

namespace DlSystem {

class UserBufferEncoding {
 public:
  enum class ElementType_t {
    UNKNOWN = 0,
    FLOAT = 1,
    UNSIGNED8BIT = 2,
    FLOAT16 = 3,
    TF8 = 10,
    TF16 = 11,
    INT32 = 12,
    UINT32 = 13,
    INT8 = 14,
    UINT8 = 15
  };

  virtual ~UserBufferEncoding() = default;
  ElementType_t getElementType() const { return type_; }
  size_t getElementSize() const { return size_; }
  // A buffer keeps a copy, of the same class.
  virtual std::unique_ptr<UserBufferEncoding> copy() const {
    return std::unique_ptr<UserBufferEncoding>(new UserBufferEncoding(*this));
  }

  UserBufferEncoding(ElementType_t type, size_t size) : type_(type), size_(size) {}

 private:
  ElementType_t type_;
  size_t size_;
};

class UserBufferEncodingFloat : public UserBufferEncoding {
 public:
  UserBufferEncodingFloat() : UserBufferEncoding(ElementType_t::FLOAT, sizeof(float)) {}
};

class UserBufferEncodingFloatN : public UserBufferEncoding {
 public:
  explicit UserBufferEncodingFloatN(uint8_t bits = 32)
      : UserBufferEncoding(bits == 32 ? ElementType_t::FLOAT
                                      : (bits == 16 ? ElementType_t::FLOAT16 : ElementType_t::UNKNOWN),
                           bits / 8U) {}
};

class UserBufferEncodingIntN : public UserBufferEncoding {
 public:
  explicit UserBufferEncodingIntN(uint8_t bits = 32)
      : UserBufferEncoding(
            bits == 32 ? ElementType_t::INT32 : (bits == 8 ? ElementType_t::INT8 : ElementType_t::UNKNOWN),
            bits / 8U) {}
};

class UserBufferEncodingUintN : public UserBufferEncoding {
 public:
  explicit UserBufferEncodingUintN(uint8_t bits = 32)
      : UserBufferEncoding(
            bits == 32 ? ElementType_t::UINT32 : (bits == 8 ? ElementType_t::UINT8 : ElementType_t::UNKNOWN),
            bits / 8U) {}
};

// The numbers 0 to 255.
class UserBufferEncodingUnsigned8Bit : public UserBufferEncoding {
 public:
  UserBufferEncodingUnsigned8Bit() : UserBufferEncoding(ElementType_t::UNSIGNED8BIT, 1) {}
};

// real = (code - stepExactly0) * step. A run sets these two on the encoding of an output's buffer.
class UserBufferEncodingTfN : public UserBufferEncoding {
 public:
  UserBufferEncodingTfN(uint64_t zero, float step, uint8_t bits = 8)
      : UserBufferEncoding(
            bits == 8 ? ElementType_t::TF8 : (bits == 16 ? ElementType_t::TF16 : ElementType_t::UNKNOWN),
            bits / 8U),
        zero_(zero),
        step_(step) {}

  uint64_t getStepExactly0() const { return zero_; }
  float getQuantizedStepSize() const { return step_; }
  void setStepExactly0(uint64_t zero) { zero_ = zero; }
  void setQuantizedStepSize(float step) { step_ = step; }
  float getMin() const { return -static_cast<float>(zero_) * step_; }
  float getMax() const { return getMin() + (getElementSize() == 1 ? 255.0F : 65535.0F) * step_; }

  std::unique_ptr<UserBufferEncoding> copy() const override;

 private:
  uint64_t zero_;
  float step_;
};

class UserBufferEncodingTf8 : public UserBufferEncodingTfN {
 public:
  UserBufferEncodingTf8(unsigned char zero, float step) : UserBufferEncodingTfN(zero, step) {}
};

// Applications cast an 8-bit one to either class.
inline std::unique_ptr<UserBufferEncoding> UserBufferEncodingTfN::copy() const {
  if (getElementType() != ElementType_t::TF8)
    return std::unique_ptr<UserBufferEncoding>(new UserBufferEncodingTfN(*this));
  std::unique_ptr<UserBufferEncodingTf8> narrow(new UserBufferEncodingTf8(0, step_));
  narrow->setStepExactly0(zero_);
  return std::unique_ptr<UserBufferEncoding>(narrow.release());
}

class IUserBuffer {
 public:
  // The strides count bytes.
  IUserBuffer(void* address, size_t bytes, TensorShape strides, const UserBufferEncoding& encoding)
      : address_(address), bytes_(bytes), strides_(std::move(strides)), encoding_(encoding.copy()) {}

  bool setBufferAddress(void* address) {
    address_ = address;
    return address != nullptr;
  }
  size_t getSize() const { return bytes_; }
  // The bytes of the elements that the last run wrote.
  size_t getOutputSize() const { return written_; }
  const TensorShape& getStrides() const { return strides_; }
  UserBufferEncoding& getEncoding() { return *encoding_; }
  const UserBufferEncoding& getEncoding() const { return *encoding_; }

 private:
  friend class detail::Port;

  void* address_;
  size_t bytes_;
  TensorShape strides_;
  std::unique_ptr<UserBufferEncoding> encoding_;
  size_t written_ = 0;
};

}  // namespace DlSystem
}  // namespace zdl
