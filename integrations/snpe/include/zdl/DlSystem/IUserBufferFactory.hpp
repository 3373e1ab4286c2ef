// Makes user buffers.
#pragma once

#include "DlSystem/DlError.hpp"
#include "DlSystem/IUserBuffer.hpp"

namespace zdl {
namespace DlSystem {

class IUserBufferFactory {
 public:
  // The address may be null until setBufferAddress gives one. The encoding is copied.
  std::unique_ptr<IUserBuffer> createUserBuffer(void* address, size_t bytes, const TensorShape& strides,
                                                const UserBufferEncoding* encoding) {
    if (encoding != nullptr)
      return std::unique_ptr<IUserBuffer>(new IUserBuffer(address, bytes, strides, *encoding));
    detail::fail("the user buffer's encoding is null");
    return nullptr;
  }
};

}  // namespace DlSystem
}  // namespace zdl
