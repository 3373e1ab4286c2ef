// A tensor's elements in memory, with the outermost axis first.
#pragma once

#include <ggml.h>

#include <array>

#include "staffa/staffa.hpp"

namespace staffa::ggml {

inline const ggml_tensor* root_of(const ggml_tensor* tensor) {
  return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

struct Region {
  // The tensor has float32, int32, int64 or halves, which Staffa takes as the uint16 of their bits.
  static Region of(const ggml_tensor& tensor);
  // As one row of halves: all the memory that the tensor is a view of.
  static Region behind(const ggml_tensor& halves);

  bool operator==(const Region&) const = default;
  size_t extent() const;
  bool is_dense() const;
  Region with_axes_swapped(size_t first, size_t second) const;
  bool overlaps(const void* start, size_t bytes) const;
  // It refers to this region.
  staffa_tensor tensor() const;
  void fill_from(const float* dense) const;

  std::byte* data;
  staffa_type type;
  std::array<int64_t, GGML_MAX_DIMS> shape;
  std::array<int64_t, GGML_MAX_DIMS> byte_strides;
};

}  // namespace staffa::ggml
