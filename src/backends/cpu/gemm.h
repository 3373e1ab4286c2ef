// The matrix-product micro-kernels, for the best vector unit that the machine has.
//
// The right-hand matrix is packed into panels of `panel_width()` columns. Codes are multiplied as 16-bit
// steps from their zero points, so no product or sum saturates.
#pragma once

#include <cstdint>

namespace staffa::cpu {

constexpr int64_t kTileRows = 6;

// How many values along the depth lie together in a panel: [depth / n][column][n].
template <typename Operand>
constexpr int64_t kDepthGroup = 4 / sizeof(Operand);

int64_t panel_width();

// Sets `sums`, [kTileRows][panel_width()], from 1 to kTileRows rows of `a` and one panel.
// `depth` is a multiple of kDepthGroup.
void multiply_tile(const float* a, int64_t a_stride, int64_t rows, const float* panel, int64_t depth,
                   float* sums);
void multiply_tile(const int16_t* a, int64_t a_stride, int64_t rows, const int16_t* panel, int64_t depth,
                   int32_t* sums);

// Enough for the `sums` of any vector unit that is built.
constexpr int64_t kMaxPanelWidth = 32;

}  // namespace staffa::cpu
