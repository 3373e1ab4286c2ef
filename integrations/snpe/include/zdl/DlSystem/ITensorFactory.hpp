// Makes tensors.
#pragma once

#include <cstring>

#include "DlSystem/ITensor.hpp"

namespace zdl {
namespace DlSystem {

class ITensorFactory {
 public:
  std::unique_ptr<ITensor> createTensor(const TensorShape& shape) {
    return std::unique_ptr<ITensor>(new ITensor(shape));
  }

  // `data` holds its floats.
  std::unique_ptr<ITensor> createTensor(const TensorShape& shape, const unsigned char* data, size_t bytes) {
    if (data == nullptr || bytes != detail::element_count(shape) * sizeof(float)) {
      detail::fail("the tensor has " + std::to_string(detail::element_count(shape)) +
                   " floats, but its data " + std::to_string(bytes) + " bytes");
      return nullptr;
    }
    std::unique_ptr<ITensor> tensor = createTensor(shape);
    if (bytes > 0) std::memcpy(tensor->begin().dataPointer(), data, bytes);
    return tensor;
  }
};

}  // namespace DlSystem
}  // namespace zdl
