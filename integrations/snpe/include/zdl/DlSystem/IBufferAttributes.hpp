// What a network says of one of its inputs or outputs.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IBUFFERATTRIBUTES_HPP
#define STAFFA_SNPE_IBUFFERATTRIBUTES_HPP

#include "DlSystem/IUserBuffer.hpp"

namespace zdl {
namespace DlSystem {

class IBufferAttributes {
 public:
  IBufferAttributes(TensorShape shape, const UserBufferEncoding& encoding)
      : shape_(std::move(shape)), encoding_(encoding.copy()) {}

  // A copy, since applications write to it. Being const, it binds to `auto&`.
  const TensorShape getDims() const { return shape_; }
  UserBufferEncoding* getEncoding() const { return encoding_.get(); }
  UserBufferEncoding::ElementType_t getEncodingType() const { return encoding_->getElementType(); }
  size_t getElementSize() const { return encoding_->getElementSize(); }
  TensorShape getAlignments() const { return std::vector<Dimension>(shape_.rank(), 1); }

 private:
  TensorShape shape_;
  std::unique_ptr<UserBufferEncoding> encoding_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
