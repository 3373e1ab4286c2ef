// Shapes, and immutable dense tensors whose copies share their bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/element_type.h"
#include "base/limits.h"

namespace staffa {

using Shape = std::vector<int64_t>;
using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

// Fails on a negative size, too many dimensions, or a product that overflows.
int64_t element_count(std::span<const int64_t> shape);
// Fails beyond kMaxTensorBytes too.
int64_t byte_count(Type type, const Shape& shape);

// In elements, with the last dimension fastest.
Shape dense_strides(const Shape& shape);

class Tensor {
 public:
  // Shares `data`, or copies it when it is not aligned for `type`.
  Tensor(Type type, Shape shape, SharedBytes data);

  template <typename T>
  static Tensor from(Type type, Shape shape, std::vector<T> elements) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
    return {type, std::move(shape), {owner, std::as_bytes(std::span(*owner))}};
  }

  // `write(data)` sets the bytes, which start as zeros.
  template <typename Write>
  static Tensor filled(Type type, Shape shape, const Write& write) {
    const int64_t size = byte_count(type, shape);
    const auto buffer = std::make_shared<AlignedBuffer>(size);
    write(buffer->data());
    return {type, std::move(shape), {buffer, {buffer->data(), static_cast<size_t>(size)}}};
  }

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  const SharedBytes& storage() const { return data_; }
  std::span<const std::byte> bytes() const { return data_.bytes; }
  int64_t count() const { return std::ssize(bytes()) / size_of(type_); }

  template <typename T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(bytes().data()), bytes().size() / sizeof(T)};
  }

  template <typename T>
  std::vector<T> converted() const {
    return visit_arithmetic(type_, [&]<typename Stored>(Stored) {
      const auto stored = elements<Stored>();
      return std::vector<T>(stored.begin(), stored.end());
    });
  }

 private:
  Type type_;
  Shape shape_;
  SharedBytes data_;
};

}  // namespace staffa
