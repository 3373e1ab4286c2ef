// Turns the raw output of a YOLOX head into boxes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

struct Detection {
  float left, top, right, bottom;
  float score;
  int64_t label;
};

// `cells` has a row for each cell of the grids of stride 8, 16 and 32 over an input of `width` by `height`:
// an offset, the logarithm of a size, the chance of an object, and a chance for each class.
std::vector<Detection> decode_yolox(std::span<const float> cells, int64_t row_size, int64_t width,
                                    int64_t height, float least_score);

// Keeps the best of the boxes of one class that overlap.
std::vector<Detection> suppress(std::vector<Detection> found, float most_overlap);
