#include "runtime/binding.h"

#include "base/arithmetic.h"

namespace staffa {
namespace {

int64_t extent_of(const TensorView& view, int64_t dense_bytes) {
  if (view.byte_strides.empty() || dense_bytes == 0) return dense_bytes;
  int64_t extent = size_of(view.type);
  for (size_t d = 0; d < view.shape.size(); ++d) {
    if (view.byte_strides[d] < 0) fail(Status::kInvalidArgument, "its strides must not be negative");
    extent = checked_add(extent, checked_mul(view.shape[d] - 1, view.byte_strides[d]));
  }
  return extent;
}

}  // namespace

void Binding::set(const TensorView& view) {
  const int64_t dense_bytes = checked_mul(element_count(view.shape), size_of(view.type));
  const auto extent = static_cast<size_t>(extent_of(view, dense_bytes));
  if (view.data != nullptr && view.capacity < extent) {
    fail(Status::kInvalidArgument, "a ", view.type, " tensor of shape ",
         Shape(view.shape.begin(), view.shape.end()), " needs ", extent, " bytes, but its buffer has ",
         view.capacity);
  }
  element_size_ = size_of(view.type);
  shape_.assign(view.shape.begin(), view.shape.end());
  data_ = view.data;
  extent_ = data_ != nullptr ? extent : 0;
  dense_bytes_ = dense_bytes;
  has_memory_ = data_ != nullptr || dense_bytes == 0;
  is_direct_ = data_ != nullptr && reinterpret_cast<uintptr_t>(data_) % element_size_ == 0;

  strides_.resize(shape_.size());
  dense_strides_.resize(shape_.size());
  int64_t stride = element_size_;
  for (size_t d = shape_.size(); d-- > 0; stride *= shape_[d]) {
    dense_strides_[d] = stride;
    strides_[d] = view.byte_strides.empty() ? stride : view.byte_strides[d];
    is_direct_ = is_direct_ && (shape_[d] == 1 || strides_[d] == stride);
  }
}

bool Binding::overlaps(std::span<const std::byte> other) const {
  const std::less<const std::byte*> before;
  return before(data_, other.data() + other.size()) && before(other.data(), data_ + extent_);
}

const std::byte* Binding::read(bool force_copy) {
  if (is_direct_ && !force_copy) return data_;
  if (copy_bytes_ < dense_bytes_) {
    copy_ = AlignedBuffer(dense_bytes_);
    copy_bytes_ = dense_bytes_;
  }
  if (dense_bytes_ > 0) StridedCopy(shape_, strides_, dense_strides_, element_size_)(data_, copy_.data());
  return copy_.data();
}

void Binding::write(const std::byte* dense) const {
  if (extent_ > 0 && dense != data_) {
    StridedCopy(shape_, dense_strides_, strides_, element_size_)(dense, data_);
  }
}

}  // namespace staffa
