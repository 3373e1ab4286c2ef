// Walks and copies tensors that are described by strides.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/tensor.h"

namespace staffa {

// One index space and the strides of N tensors over it. It allocates nothing.
template <size_t N>
class StridedWalk {
 public:
  using Offsets = std::array<int64_t, N>;
  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  // Drops dimensions of size one, and merges neighbours that are contiguous in every tensor.
  StridedWalk(std::span<const int64_t> shape, const std::array<std::span<const int64_t>, N>& strides) {
    for (size_t d = 0; d < shape.size(); ++d) {
      if (shape[d] == 1) continue;
      Axis axis{.size = shape[d]};
      bool merges = rank_ > 0;
      for (size_t t = 0; t < N; ++t) {
        axis.strides[t] = strides[t][d];
        merges = merges && axes_[rank_ - 1].strides[t] == axis.strides[t] * axis.size;
      }
      if (merges) axis.size *= axes_[--rank_].size;
      axes_[rank_++] = axis;
    }
    if (rank_ == 0) rank_ = 1;
  }

  std::span<const Axis> axes() const { return {axes_.data(), rank_}; }
  const Axis& row() const { return axes_[rank_ - 1]; }

  // Calls `visit` with the offsets at which each innermost row starts.
  template <typename Visit>
  void for_each_row(const Visit& visit) const {
    walk(0, {}, visit);
  }

 private:
  template <typename Visit>
  void walk(size_t depth, Offsets offsets, const Visit& visit) const {
    if (depth + 1 == rank_) return visit(offsets);
    for (int64_t i = 0; i < axes_[depth].size; ++i) {
      walk(depth + 1, offsets, visit);
      for (size_t t = 0; t < N; ++t) offsets[t] += axes_[depth].strides[t];
    }
  }

  std::array<Axis, kMaxRank> axes_{};
  size_t rank_ = 0;
};

// Copies elements of one size between two layouts.
class StridedCopy {
 public:
  // Strides are in bytes.
  StridedCopy(std::span<const int64_t> shape, std::span<const int64_t> from_strides,
              std::span<const int64_t> to_strides, int64_t element_size)
      : walk_(shape, {from_strides, to_strides}), element_size_(element_size) {}

  void operator()(const std::byte* from, std::byte* to) const;

 private:
  StridedWalk<2> walk_;
  int64_t element_size_;
};

Shape scaled(Shape strides, int64_t factor);

// The shape that NumPy's broadcasting gives for two.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// The strides, in elements, that read a dense tensor of `shape` as one of the shape `broadcast`.
Shape broadcast_strides(const Shape& shape, const Shape& broadcast);

}  // namespace staffa
