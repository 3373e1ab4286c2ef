// What the elements of a user buffer mean. Applications get these through IUserBuffer.hpp.
#pragma once

#include "DlSystem/DlError.hpp"

namespace zdl {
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
    UINT8 = 15,
    INT16 = 16,
    UINT16 = 17,
    BOOL8 = 18,
    INT64 = 19,
    UINT64 = 20
  };

  virtual ~UserBufferEncoding() = default;
  ElementType_t getElementType() const { return type_; }
  size_t getElementSize() const { return size_; }
  bool is_coded() const { return type_ == ElementType_t::TF8 || type_ == ElementType_t::TF16; }
  // A buffer keeps a copy, of the class that applications cast it to.
  std::unique_ptr<UserBufferEncoding> copy() const;

 protected:
  UserBufferEncoding(ElementType_t type, uint8_t bits) : type_(type), size_(bits / 8U) {}

  // `types` has those of 8, 16, 32 and 64 bits, as far as there are any.
  static ElementType_t of_width(uint8_t bits, std::initializer_list<ElementType_t> types) {
    unsigned width = 4;
    for (const ElementType_t type : types) {
      width *= 2;
      if (bits == width) return type;
    }
    return ElementType_t::UNKNOWN;
  }
  static uint8_t bits_of(const UserBufferEncoding& encoding) {
    return static_cast<uint8_t>(8 * encoding.size_);
  }

 private:
  ElementType_t type_;
  size_t size_;
};

class UserBufferEncodingFloat : public UserBufferEncoding {
 public:
  UserBufferEncodingFloat() : UserBufferEncoding(ElementType_t::FLOAT, 32) {}
};

class UserBufferEncodingFloatN : public UserBufferEncoding {
 public:
  UserBufferEncodingFloatN(uint8_t bits = 32) : UserBufferEncoding(getTypeFromWidth(bits), bits) {}
  static ElementType_t getTypeFromWidth(uint8_t bits) {
    return of_width(bits, {ElementType_t::UNKNOWN, ElementType_t::FLOAT16, ElementType_t::FLOAT});
  }
};

class UserBufferEncodingIntN : public UserBufferEncoding {
 public:
  UserBufferEncodingIntN(uint8_t bits = 32) : UserBufferEncoding(getTypeFromWidth(bits), bits) {}
  UserBufferEncodingIntN(const UserBufferEncoding& other) : UserBufferEncodingIntN(bits_of(other)) {}
  static ElementType_t getTypeFromWidth(uint8_t bits) {
    return of_width(bits,
                    {ElementType_t::INT8, ElementType_t::INT16, ElementType_t::INT32, ElementType_t::INT64});
  }
};

class UserBufferEncodingUintN : public UserBufferEncoding {
 public:
  UserBufferEncodingUintN(uint8_t bits = 32) : UserBufferEncoding(getTypeFromWidth(bits), bits) {}
  UserBufferEncodingUintN(const UserBufferEncoding& other) : UserBufferEncodingUintN(bits_of(other)) {}
  static ElementType_t getTypeFromWidth(uint8_t bits) {
    return of_width(
        bits, {ElementType_t::UINT8, ElementType_t::UINT16, ElementType_t::UINT32, ElementType_t::UINT64});
  }
};

class UserBufferEncodingBool : public UserBufferEncoding {
 public:
  UserBufferEncodingBool(uint8_t bits = 8)
      : UserBufferEncoding(of_width(bits, {ElementType_t::BOOL8}), bits) {}
  UserBufferEncodingBool(const UserBufferEncoding& other) : UserBufferEncodingBool(bits_of(other)) {}
};

// The numbers 0 to 255.
class UserBufferEncodingUnsigned8Bit : public UserBufferEncoding {
 public:
  UserBufferEncodingUnsigned8Bit() : UserBufferEncoding(ElementType_t::UNSIGNED8BIT, 8) {}
};

// real = (code - stepExactly0) * step. A run sets these two on the encoding of an output's buffer.
class UserBufferEncodingTfN : public UserBufferEncoding {
 public:
  UserBufferEncodingTfN(uint64_t zero, float step, uint8_t bits = 8)
      : UserBufferEncoding(getTypeFromWidth(bits), bits), zero_(zero), step_(step) {}
  // From one that is not quantised, it makes an encoding of unknown type, which a run refuses.
  UserBufferEncodingTfN(const UserBufferEncoding& other)
      : UserBufferEncodingTfN(other.is_coded() ? static_cast<const UserBufferEncodingTfN&>(other)
                                               : UserBufferEncodingTfN(0, 1, 0)) {}
  static ElementType_t getTypeFromWidth(uint8_t bits) {
    return of_width(bits, {ElementType_t::TF8, ElementType_t::TF16});
  }

  uint64_t getStepExactly0() const { return zero_; }
  float getQuantizedStepSize() const { return step_; }
  void setStepExactly0(uint64_t zero) { zero_ = zero; }
  void setQuantizedStepSize(float step) { step_ = step; }
  float getMin() const { return -static_cast<float>(zero_) * step_; }
  float getMax() const { return getMin() + (getElementSize() == 1 ? 255.0F : 65535.0F) * step_; }

 private:
  uint64_t zero_;
  float step_;
};

class UserBufferEncodingTf8 : public UserBufferEncodingTfN {
 public:
  UserBufferEncodingTf8(unsigned char zero, float step) : UserBufferEncodingTfN(zero, step) {}
  UserBufferEncodingTf8(const UserBufferEncoding& other) : UserBufferEncodingTfN(other) {}
};

inline std::unique_ptr<UserBufferEncoding> UserBufferEncoding::copy() const {
  using Copy = std::unique_ptr<UserBufferEncoding>;
  const uint8_t bits = bits_of(*this);
  if (type_ == ElementType_t::TF8) return Copy(new UserBufferEncodingTf8(*this));
  if (type_ == ElementType_t::TF16) return Copy(new UserBufferEncodingTfN(*this));
  if (type_ == ElementType_t::FLOAT) return Copy(new UserBufferEncodingFloat());
  if (type_ == ElementType_t::FLOAT16) return Copy(new UserBufferEncodingFloatN(bits));
  if (type_ == ElementType_t::UNSIGNED8BIT) return Copy(new UserBufferEncodingUnsigned8Bit());
  if (type_ == ElementType_t::BOOL8) return Copy(new UserBufferEncodingBool());
  if (type_ == ElementType_t::UNKNOWN) return Copy(new UserBufferEncodingTfN(*this));
  if (type_ == UserBufferEncodingIntN::getTypeFromWidth(bits)) return Copy(new UserBufferEncodingIntN(bits));
  return Copy(new UserBufferEncodingUintN(bits));
}

}  // namespace DlSystem
}  // namespace zdl
