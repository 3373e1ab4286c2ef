// Float32 elements in memory, with the outermost axis first.
#pragma once

#include <ggml.h>

#include <array>

#include "staffa/staffa.hpp"

namespace staffa::ggml {

struct Region {
  static Region of(const ggml_tensor& tensor);

  bool operator==(const Region&) const = default;
  size_t extent() const;
  bool is_dense() const;
  bool overlaps(const void* start, size_t bytes) const;
  // It refers to this region.
  staffa_tensor tensor() const;
  void fill_from(const float* dense) const;

  std::byte* data;
  std::array<int64_t, GGML_MAX_DIMS> shape;
  std::array<int64_t, GGML_MAX_DIMS> byte_strides;
};

}  // namespace staffa::ggml
