#include "base/tensor.h"

#include "base/arithmetic.h"

namespace staffa {

int64_t element_count(std::span<const int64_t> shape) {
  require(shape.size() <= kMaxRank, "a tensor has ", shape.size(), " dimensions; the limit is ", kMaxRank);
  // An empty tensor's other sizes must multiply without overflow too: strides are made of them.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "a tensor has the negative size ", size);
    empty = empty || size == 0;
    count = checked_mul(count, std::max<int64_t>(size, 1));
  }
  return empty ? 0 : count;
}

int64_t byte_count(Type type, const Shape& shape) {
  const int64_t bytes = checked_mul(element_count(shape), size_of(type));
  if (bytes > kMaxTensorBytes) {
    fail(Status::kUnsupported, "a ", type, " tensor of shape ", shape, " has ", bytes,
         " bytes; the limit is ", kMaxTensorBytes >> 30, " GiB");
  }
  return bytes;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Tensor::Tensor(Type type, Shape shape, SharedBytes data)
    : type_(type), shape_(std::move(shape)), data_(std::move(data)) {
  const int64_t due = byte_count(type_, shape_);
  require(std::ssize(bytes()) == due, "a ", type_, " tensor of shape ", shape_, " needs ", due,
          " bytes, but has ", bytes().size());
  if (reinterpret_cast<uintptr_t>(bytes().data()) % size_of(type_) != 0) {
    data_ = SharedBytes::copy_of(bytes());
  }
}

}  // namespace staffa
