// Shares a strided walk out among the threads.
#pragma once

#include "backends/cpu/workers.h"
#include "base/strided.h"

namespace staffa::cpu {

// Part of a row, or several whole rows.
template <size_t N>
struct WalkPiece {
  std::array<int64_t, N> offsets;
  std::array<int64_t, N> row_strides;
  int64_t index;  // The walk's elements before it.
  int64_t rows;
  int64_t columns;
};

template <size_t N, typename Visit>
void for_each_piece(const StridedWalk<N>& walk, Workers& workers, const Visit& visit) {
  const auto axes = walk.axes();
  const size_t last = axes.size() - 1;
  const int64_t width = axes[last].size;
  int64_t elements = 1;
  for (const auto& axis : axes) elements *= axis.size;
  workers.run_ranges(elements, 1, [&](int64_t first, int64_t end, std::byte*) {
    std::array<int64_t, kMaxRank> place{};
    WalkPiece<N> piece{.row_strides = axes[last > 0 ? last - 1 : 0].strides, .index = first};
    const auto move = [&](size_t axis, int64_t steps) {
      place[axis] += steps;
      for (size_t t = 0; t < N; ++t) piece.offsets[t] += steps * axes[axis].strides[t];
    };
    int64_t rest = first;
    for (size_t axis = axes.size(); axis-- > 0; rest /= axes[axis].size) move(axis, rest % axes[axis].size);
    while (piece.index < end) {
      piece.columns = std::min(width - place[last], end - piece.index);
      const bool is_whole = last > 0 && piece.columns == width;
      size_t axis = is_whole ? last - 1 : last;
      piece.rows = is_whole ? std::min(axes[axis].size - place[axis], (end - piece.index) / width) : 1;
      visit(piece);
      piece.index += piece.rows * piece.columns;
      for (move(axis, is_whole ? piece.rows : piece.columns); axis > 0 && place[axis] == axes[axis].size;
           move(--axis, 1)) {
        move(axis, -place[axis]);
      }
    }
  });
}

}  // namespace staffa::cpu
