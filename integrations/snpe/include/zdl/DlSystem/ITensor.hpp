// A dense tensor of floats that owns its memory.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_ITENSOR_HPP
#define STAFFA_SNPE_ITENSOR_HPP

#include "DlSystem/DlError.hpp"
#include "DlSystem/ITensorItr.hpp"
#include "DlSystem/TensorShape.hpp"

namespace zdl {
namespace DlSystem {

class ITensor {
 public:
  using iterator = ITensorItr<false>;
  using const_iterator = ITensorItr<true>;

  explicit ITensor(const TensorShape& shape) : shape_(shape), elements_(detail::element_count(shape)) {}

  iterator begin() { return iterator(elements_.data()); }
  iterator end() { return begin() + static_cast<std::ptrdiff_t>(getSize()); }
  const_iterator begin() const { return cbegin(); }
  const_iterator end() const { return cend(); }
  const_iterator cbegin() const { return const_iterator(elements_.data()); }
  const_iterator cend() const { return cbegin() + static_cast<std::ptrdiff_t>(getSize()); }

  TensorShape getShape() const { return shape_; }
  size_t getSize() const { return elements_.size(); }

  bool isQuantized() const { return false; }
  float GetDelta() const { return NAN; }
  float GetOffset() const { return NAN; }

 private:
  TensorShape shape_;
  std::vector<float> elements_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
