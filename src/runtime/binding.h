// The caller's memory for one input or output of a session.
#pragma once

#include <span>

#include "base/strided.h"

namespace staffa {

struct TensorView {
  std::span<const std::byte> bytes() const { return {data, capacity}; }

  Type type = Type::kFloat32;
  std::span<const int64_t> shape;
  std::byte* data = nullptr;
  size_t capacity = 0;                    // The bytes at `data`.
  std::span<const int64_t> byte_strides;  // Empty when it is dense.
};

// A dense copy that keeps its memory, so that assigning a tensor no larger than any before allocates nothing.
struct OwnedTensor {
  void assign(const TensorView& dense) {
    type = dense.type;
    shape.assign(dense.shape.begin(), dense.shape.end());
    bytes.assign(dense.bytes().begin(), dense.bytes().end());
  }
  TensorView view() { return {type, shape, bytes.data(), bytes.size()}; }

  Type type = Type::kFloat32;
  Shape shape;
  std::vector<std::byte> bytes;
};

// Rebinding to a tensor of the same rank allocates nothing.
class Binding {
 public:
  // Fails, and changes nothing, when the view's strides or capacity do not hold its shape.
  void set(const TensorView& view);

  bool has_memory() const { return has_memory_; }
  const Shape& shape() const { return shape_; }
  int64_t dense_bytes() const { return dense_bytes_; }
  bool overlaps(std::span<const std::byte> other) const;
  std::span<const std::byte> extent() const { return {data_, extent_}; }

  // Dense, aligned memory for a kernel: the caller's own when it is so, else a copy that we keep.
  const std::byte* read(bool force_copy);
  std::byte* direct() const { return is_direct_ ? data_ : nullptr; }
  // Copies a dense result out, unless it was written there.
  void write(const std::byte* dense) const;

 private:
  int64_t element_size_ = 1;
  Shape shape_;
  Shape strides_;
  Shape dense_strides_;
  std::byte* data_ = nullptr;
  size_t extent_ = 0;
  int64_t dense_bytes_ = 0;
  bool has_memory_ = false;
  bool is_direct_ = false;
  AlignedBuffer copy_;
  int64_t copy_bytes_ = -1;
};

}  // namespace staffa
