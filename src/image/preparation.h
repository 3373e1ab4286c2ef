// How a picture becomes a model's input. A model stores one of these for each image input.
#pragma once

#include <array>
#include <cstdint>

#include "base/tensor.h"

namespace staffa {

// `.stf` files and the C API hold the numbers of these two.
enum class Fit : uint8_t { kStretch = 0, kCrop = 1, kLetterbox = 2 };
enum class ImageLayout : uint8_t { kChannelsFirst = 1, kChannelsLast = 2 };

// An element is (pixel - mean) / deviation, with pixels from 0 to 255 and channels in the model's order.
struct Preparation {
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{1, 1, 1};
  bool bgr = false;
  Fit fit = Fit::kStretch;
  ImageLayout layout = ImageLayout::kChannelsFirst;
  uint8_t letterbox_fill = 0;
};

struct ImageAxes {
  size_t channels;
  size_t height;
  size_t width;
};

constexpr ImageAxes axes_of(ImageLayout layout) {
  return layout == ImageLayout::kChannelsFirst ? ImageAxes{1, 2, 3} : ImageAxes{3, 1, 2};
}

// The layout of an image input, where its shape allows only one. A negative size is unknown.
ImageLayout evident_layout(const Shape& shape);

// Fails unless `preparation` is sound and suits an input of this type and shape.
void check_preparation(const Preparation& preparation, Type type, const Shape& shape);

}  // namespace staffa
