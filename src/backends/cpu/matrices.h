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

// One of the float32 kernels that work an element at a time, on one row. `b` may be null.
inline void run_on_floats(BlockKernel kernel, const float* a, const float* b, float* output, int64_t count,
                          const FloatSettings& settings = {}) {
  kernel({.a = {rows_in(a, 0)}, .b = {rows_in(b, 0)}, .output = rows_out(output, 0), .columns = count},
         &settings);
}

// Softmax of one line, in place.
inline void softmax_of(const Microkernels& kernels, float* line, int64_t length) {
  kernels.softmax({rows_in(line, 0), rows_out(line, 0), length}, nullptr);
}

}  // namespace staffa::cpu
