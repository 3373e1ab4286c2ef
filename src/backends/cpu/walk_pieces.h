// Shares a strided walk out among the threads.
#pragma once

#include "backends/cpu/workers.h"
#include "base/strided.h"

namespace staffa::cpu {

template <size_t N>
int64_t count_rows(const StridedWalk<N>& walk) {
  int64_t rows = 1;
  for (const auto& axis : walk.axes().first(walk.axes().size() - 1)) rows *= axis.size;
  return rows;
}

// Calls `visit(offsets, index, count)` for pieces of rows. `index` counts the walk's elements before the
// piece.
template <size_t N, typename Visit>
void for_each_piece(const StridedWalk<N>& walk, Workers& workers, const Visit& visit) {
  const auto axes = walk.axes();
  const auto row = walk.row();
  workers.run_ranges(count_rows(walk) * row.size, 1, [&](int64_t first, int64_t end, std::byte*) {
    std::array<int64_t, kMaxRank> place{};
    typename StridedWalk<N>::Offsets offsets{};
    const auto move = [&](size_t axis, int64_t steps) {
      place[axis] += steps;
      for (size_t t = 0; t < N; ++t) offsets[t] += steps * axes[axis].strides[t];
    };
    int64_t rest = first;
    for (size_t axis = axes.size(); axis-- > 0; rest /= axes[axis].size) move(axis, rest % axes[axis].size);
    while (first < end) {
      size_t axis = axes.size() - 1;
      const int64_t count = std::min(row.size - place[axis], end - first);
      visit(offsets, first, count);
      first += count;
      for (move(axis, count); axis > 0 && place[axis] == axes[axis].size; move(--axis, 1)) {
        move(axis, -place[axis]);
      }
    }
  });
}

}  // namespace staffa::cpu
