// How a right-hand matrix is cut into panels of columns, packed, and multiplied.
#pragma once

#include "backends/cpu/simd/microkernels.h"
#include "base/arithmetic.h"

namespace staffa::cpu {

// The columns of the widest panel of any tier.
constexpr int64_t kMostPanelColumns = 4 * kMostLanes;

// The depth comes in `pieces`, each padded with zeros to whole groups.
class Panels {
 public:
  Panels(const Microkernels& kernels, const Multiplier& multiplier, int64_t pieces, int64_t piece_depth,
         int64_t columns)
      : multiplier_(multiplier),
        lanes_(kernels.lanes),
        pieces_(pieces),
        piece_depth_(piece_depth),
        padded_depth_(round_up(piece_depth, multiplier.group)),
        columns_(columns),
        vectors_(ceil_div(columns, lanes_)),
        count_(ceil_div(vectors_, kernels.panel_vectors)),
        narrow_(vectors_ / std::max<int64_t>(count_, 1)) {}

  int64_t group() const { return multiplier_.group; }
  int64_t count() const { return count_; }
  int64_t piece_bytes() const { return padded_depth_ * multiplier_.element_bytes; }
  // Panels differ in width by one vector at most. These two also take `count()`.
  int64_t first_column(int64_t panel) const {
    return (panel * narrow_ + std::min(panel, vectors_ - count_ * narrow_)) * lanes_;
  }
  int64_t offset(int64_t panel) const { return checked_mul(first_column(panel), pieces_ * piece_bytes()); }
  int64_t end_column(int64_t panel) const { return std::min(first_column(panel + 1), columns_); }
  int64_t columns(int64_t panel) const { return end_column(panel) - first_column(panel); }
  int64_t width(int64_t panel) const { return first_column(panel + 1) - first_column(panel); }
  int64_t bytes() const { return offset(count_); }

  // `column_at(piece, column)` gives a function from the depth within that piece to the element.
  template <typename T, typename ColumnAt>
  void pack(int64_t panel, std::byte* packed, const ColumnAt& column_at) const {
    const auto in_groups_of = [&]<int64_t kGroup>() { pack_groups<T, kGroup>(panel, packed, column_at); };
    // A group has 4 or 8 bytes, or a single element.
    constexpr int64_t kInLane = 4 / sizeof(T);
    if (multiplier_.group == 2 * kInLane) return in_groups_of.template operator()<2 * kInLane>();
    if (multiplier_.group == kInLane) return in_groups_of.template operator()<kInLane>();
    in_groups_of.template operator()<1>();
  }

  // Completes `product`, which has its rows, start, sums, clamp, columns and next panel, and runs it in
  // blocks of depth that stay in the cache.
  void multiply(Product product, int64_t panel, const std::byte* packed) const;

 private:
  template <typename T, int64_t kGroup, typename ColumnAt>
  void pack_groups(int64_t panel, std::byte* packed, const ColumnAt& column_at) const {
    constexpr int64_t kBlock = 32 * kGroup;
    const int64_t stride = width(panel);
    const int64_t used = columns(panel);
    const int64_t left = first_column(panel);
    for (int64_t first = 0; first < padded_depth_; first += kBlock) {
      const int64_t end = std::min(first + kBlock, padded_depth_);
      const int64_t filled = std::min(end, piece_depth_);
      for (int64_t piece = 0; piece < pieces_; ++piece) {
        T* const rows = reinterpret_cast<T*>(packed) + piece * padded_depth_ * stride;
        if (used < stride || filled < end) std::fill(rows + first * stride, rows + end * stride, T{0});
        for (int64_t column = 0; column < used; ++column) {
          const auto element = column_at(piece, left + column);
          T* lane = rows + first * stride + column * kGroup;
          int64_t k = first;
          for (; k + kGroup <= filled; k += kGroup, lane += stride * kGroup) {
            for (int64_t i = 0; i < kGroup; ++i) lane[i] = static_cast<T>(element(k + i));
          }
          for (; k < filled; ++k) *lane++ = static_cast<T>(element(k));
        }
      }
    }
  }

  Multiplier multiplier_;
  int64_t lanes_;
  int64_t pieces_;
  int64_t piece_depth_;
  int64_t padded_depth_;
  int64_t columns_;
  int64_t vectors_;
  int64_t count_;
  int64_t narrow_;  // The vectors of the narrower panels, which come last.
};

}  // namespace staffa::cpu
