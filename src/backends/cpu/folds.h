// A *fold* is a few neighbouring pixels that are taken as one row, so that their channels fill whole vectors.
#pragma once

#include <numeric>

#include "backends/cpu/simd/products.h"

namespace staffa::cpu {

constexpr int64_t kMostFoldElements = 2048;

inline int64_t fold_pixels(int64_t channels) {
  constexpr int64_t kLeastElements = 64;
  int64_t pixels = kSpareChannels / std::gcd(channels, kSpareChannels);
  while (pixels * channels < kLeastElements) pixels *= 2;
  return pixels * channels <= kMostFoldElements ? pixels : 1;
}

// Calls `visit(first pixel, rows, pixels in each)`.
template <typename Visit>
void for_each_fold(int64_t pixels, int64_t fold, const Visit& visit) {
  const int64_t rows = pixels / fold;
  if (rows > 0) visit(0, rows, fold);
  if (rows * fold < pixels) visit(rows * fold, 1, pixels - rows * fold);
}

// A table of `value(channel)` for all of a fold, and padded.
template <typename Value>
auto fold_table(int64_t channels, const Value& value) {
  const int64_t size = channels * fold_pixels(channels);
  std::vector<decltype(value(0))> table(size + kSpareChannels);
  for (int64_t i = 0; i < size; ++i) table[i] = i < channels ? value(i) : table[i - channels];
  return table;
}

}  // namespace staffa::cpu
