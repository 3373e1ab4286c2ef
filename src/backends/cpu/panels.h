// A right-hand matrix, packed for the micro-kernels.
#pragma once

#include <array>

#include "backends/cpu/gemm.h"
#include "base/arithmetic.h"
#include "base/bytes.h"

namespace staffa::cpu {

template <typename Operand>
class Panels {
 public:
  using Sum = std::conditional_t<std::is_same_v<Operand, float>, float, int32_t>;

  Panels(int64_t depth, int64_t columns)
      : depth_(depth), columns_(columns), width_(panel_width()), data_(bytes()) {}

  // A row of the left-hand matrix has this many values. Those beyond the depth are multiplied by zero.
  int64_t padded_depth() const { return round_up(depth_, kDepthGroup<Operand>); }
  int64_t count() const { return ceil_div(columns_, width_); }
  int64_t bytes() const { return checked_mul(padded_depth(), count() * width_ * int64_t{sizeof(Operand)}); }

  // `element(k, column)` gives the matrix.
  template <typename Element>
  void pack(const Element& element) {
    constexpr int64_t kGroup = kDepthGroup<Operand>;
    for (int64_t column = 0; column < columns_; ++column) {
      Operand* lane = panel(column / width_) + column % width_ * kGroup;
      for (int64_t k = 0; k < depth_; ++k) {
        lane[k / kGroup * kGroup * width_ + k % kGroup] = element(k, column);
      }
    }
  }

  // Multiplies `rows` rows by one panel. Calls `finish(row, first column, sums)` for each row.
  template <typename Finish>
  void multiply(const Operand* a, int64_t a_stride, int64_t rows, int64_t index, const Finish& finish) const {
    std::array<Sum, kTileRows * kMaxPanelWidth> sums;
    const auto columns = static_cast<size_t>(std::min(width_, columns_ - index * width_));
    for (int64_t row = 0; row < rows; row += kTileRows) {
      const int64_t tile_rows = std::min(kTileRows, rows - row);
      multiply_tile(a + row * a_stride, a_stride, tile_rows, panel(index), padded_depth(), sums.data());
      for (int64_t r = 0; r < tile_rows; ++r) {
        finish(row + r, index * width_, std::span<const Sum>(&sums[r * width_], columns));
      }
    }
  }

 private:
  Operand* panel(int64_t index) const { return data_.as<Operand>() + index * padded_depth() * width_; }

  int64_t depth_;
  int64_t columns_;
  int64_t width_;
  AlignedBuffer data_;
};

}  // namespace staffa::cpu
