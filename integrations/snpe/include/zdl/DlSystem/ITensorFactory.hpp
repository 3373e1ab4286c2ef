// Makes tensors.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_ITENSORFACTORY_HPP
#define STAFFA_SNPE_ITENSORFACTORY_HPP

#include "DlSystem/ITensor.hpp"

namespace zdl {
namespace DlSystem {

class ITensorFactory {
 public:
  std::unique_ptr<ITensor> createTensor(const TensorShape& shape) {
    double bytes = sizeof(float);
    for (size_t axis = 0; axis < shape.rank(); ++axis) bytes *= static_cast<double>(shape[axis]);
    if (bytes < static_cast<double>(PTRDIFF_MAX)) return detail::make<ITensor>(shape);
    detail::fail(ErrorCode::SNPE_DLSYSTEM_TENSOR_DIM_INVALID, "the shape has too many elements for a tensor");
    return nullptr;
  }

  // `data` holds its floats.
  std::unique_ptr<ITensor> createTensor(const TensorShape& shape, const unsigned char* data, size_t bytes) {
    if (data == nullptr || bytes != detail::element_count(shape) * sizeof(float)) {
      detail::fail(ErrorCode::SNPE_DLSYSTEM_SIZE_MISMATCH,
                   "the tensor has " + std::to_string(detail::element_count(shape)) +
                       " floats, but its data " + std::to_string(data != nullptr ? bytes : 0) + " bytes");
      return nullptr;
    }
    std::unique_ptr<ITensor> tensor = createTensor(shape);
    if (tensor != nullptr && bytes > 0) std::memcpy(tensor->begin().dataPointer(), data, bytes);
    return tensor;
  }
};

}  // namespace DlSystem
}  // namespace zdl

#endif
