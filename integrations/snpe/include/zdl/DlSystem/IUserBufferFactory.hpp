// Makes user buffers.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IUSERBUFFERFACTORY_HPP
#define STAFFA_SNPE_IUSERBUFFERFACTORY_HPP

#include "DlSystem/DlEnums.hpp"
#include "DlSystem/IUserBuffer.hpp"

namespace zdl {
namespace DlSystem {

class IUserBufferFactory {
 public:
  // The address may be null until setBufferAddress gives one. The encoding is copied.
  std::unique_ptr<IUserBuffer> createUserBuffer(void* address, size_t bytes, const TensorShape& strides,
                                                const UserBufferEncoding* encoding,
                                                const UserBufferSource* source = nullptr) {
    if (source != nullptr && source->getSourceType() == UserBufferSource::SourceType_t::GLBUFFER) {
      detail::refuse_gl_buffers();
      return nullptr;
    }
    if (encoding != nullptr) return detail::make<IUserBuffer>(address, bytes, strides, *encoding);
    detail::fail(ErrorCode::SNPE_DLSYSTEM_BUFFERENCODING_UNKNOWN, "the user buffer's encoding is null");
    return nullptr;
  }

  // Its bytes start at `offset` from the address.
  std::unique_ptr<IUserBuffer> createUserBufferShared(void* address, size_t bytes, uint64_t offset,
                                                      const TensorShape& strides,
                                                      const UserBufferEncoding* encoding) {
    std::unique_ptr<IUserBuffer> buffer = createUserBuffer(address, bytes, strides, encoding);
    if (buffer != nullptr) buffer->setBufferAddressOffset(offset);
    return buffer;
  }
};

}  // namespace DlSystem
}  // namespace zdl

#endif
