// The sizes of a tensor, or the byte strides of a buffer.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_TENSORSHAPE_HPP
#define STAFFA_SNPE_TENSORSHAPE_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

using Dimension = size_t;

class TensorShape {
 public:
  TensorShape() = default;
  TensorShape(std::initializer_list<Dimension> sizes) : sizes_(sizes) {}
  TensorShape(std::vector<Dimension> sizes) : sizes_(std::move(sizes)) {}
  TensorShape(const Dimension* sizes, size_t rank) : sizes_(sizes, sizes + rank) {}

  size_t rank() const { return sizes_.size(); }
  const Dimension* getDimensions() const { return sizes_.data(); }
  // As in SNPE 1.x, even a const shape can be written to.
  Dimension& operator[](size_t axis) const { return sizes_[axis]; }
  void concatenate(Dimension size) { sizes_.push_back(size); }
  void concatenate(const Dimension* sizes, size_t count) {
    // They may be its own, which move as it grows.
    for (const Dimension size : std::vector<Dimension>(sizes, sizes + count)) concatenate(size);
  }
  void concatenate(std::initializer_list<Dimension> sizes) { sizes_.insert(sizes_.end(), sizes); }

 private:
  mutable std::vector<Dimension> sizes_;
};

}  // namespace DlSystem

namespace detail {

inline size_t element_count(const DlSystem::TensorShape& shape) {
  size_t count = 1;
  for (size_t axis = 0; axis < shape.rank(); ++axis) count *= shape[axis];
  return count;
}

}  // namespace detail
}  // namespace zdl

#endif
