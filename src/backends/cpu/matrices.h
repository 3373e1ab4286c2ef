// What MatMul and attention share: operands that are dense matrices, and are packed during a run.
#pragma once

#include "backends/cpu/panels.h"
#include "ops/matmul.h"

namespace staffa::cpu {

// For each product, the element offsets of its two matrices.
inline std::vector<std::array<int64_t, 2>> matrix_offsets(const MatMulShape& shape) {
  std::vector<std::array<int64_t, 2>> offsets;
  shape.for_each_matrix([&](int64_t a, int64_t b, int64_t) { offsets.push_back({a, b}); });
  return offsets;
}

inline void pack_float_panel(const Panels& panels, int64_t panel, const float* matrix, int64_t depth,
                             int64_t columns, std::byte* packed) {
  const int64_t used = panels.columns(panel);
  const int64_t width = panels.width(panel);
  matrix += panels.first_column(panel);
  auto* to = reinterpret_cast<float*>(packed);
  for (int64_t k = 0; k < depth; ++k, to += width) {
    std::fill(std::copy_n(matrix + k * columns, used, to), to + width, 0.0F);
  }
}

inline const std::byte* const* list_rows(const void* first, int64_t count, int64_t row_bytes,
                                         std::byte* memory) {
  auto* rows = reinterpret_cast<const std::byte**>(memory);
  for (int64_t row = 0; row < count; ++row) {
    rows[row] = static_cast<const std::byte*>(first) + row * row_bytes;
  }
  return rows;
}

}  // namespace staffa::cpu
