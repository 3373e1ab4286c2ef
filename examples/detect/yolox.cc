#include "yolox.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace {

constexpr int64_t kFirstClass = 5;

float area(float width, float height) { return std::max(width, 0.0F) * std::max(height, 0.0F); }

// Intersection over union.
float overlap(const Detection& a, const Detection& b) {
  const float shared = area(std::min(a.right, b.right) - std::max(a.left, b.left),
                            std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
  return shared /
         (area(a.right - a.left, a.bottom - a.top) + area(b.right - b.left, b.bottom - b.top) - shared);
}

}  // namespace

std::vector<Detection> decode_yolox(std::span<const float> cells, int64_t row_size, int64_t width,
                                    int64_t height, float least_score) {
  const int64_t rows = width / 8 * (height / 8) + width / 16 * (height / 16) + width / 32 * (height / 32);
  if (row_size <= kFirstClass || std::ssize(cells) != rows * row_size) {
    throw std::runtime_error("the model's output is not that of a YOLOX head");
  }
  std::vector<Detection> found;
  const float* row = cells.data();
  for (const int64_t stride : {8, 16, 32}) {
    const int64_t columns = width / stride;
    for (int64_t cell = 0; cell < columns * (height / stride); ++cell, row += row_size) {
      const float* best = std::max_element(row + kFirstClass, row + row_size);
      const float score = row[4] * *best;
      if (!(score >= least_score)) continue;
      const int64_t grid_row = cell / columns;
      const auto size = static_cast<float>(stride);
      const float x = (static_cast<float>(cell % columns) + row[0]) * size;
      const float y = (static_cast<float>(grid_row) + row[1]) * size;
      const float across = std::exp(row[2]) * size / 2;
      const float down = std::exp(row[3]) * size / 2;
      found.push_back({x - across, y - down, x + across, y + down, score, best - row - kFirstClass});
    }
  }
  return found;
}

std::vector<Detection> suppress(std::vector<Detection> found, float most_overlap) {
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (const Detection& box : found) {
    const auto hides_it = [&](const Detection& better) {
      return better.label == box.label && overlap(better, box) > most_overlap;
    };
    if (std::ranges::none_of(kept, hides_it)) kept.push_back(box);
  }
  return kept;
}
