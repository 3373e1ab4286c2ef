#include "canvas.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <stdexcept>

Canvas::Canvas(const staffa_frame& frame) : width_(frame.width), height_(frame.height) {
  const auto* luma = static_cast<const uint8_t*>(frame.planes[0]);
  const auto* chroma = static_cast<const uint8_t*>(frame.planes[1]);
  for (int64_t y = 0; y < height_; ++y) {
    for (int64_t x = 0; x < width_; ++x) {
      const double light = luma[y * width_ + x];
      const int v = chroma[y / 2 * width_ + x / 2 * 2] - 128;
      const int u = chroma[y / 2 * width_ + x / 2 * 2 + 1] - 128;
      for (const double value : {light + 1.402 * v, light - 0.344 * u - 0.714 * v, light + 1.772 * u}) {
        rgb_.push_back(static_cast<uint8_t>(std::clamp(value + 0.5, 0.0, 255.0)));
      }
    }
  }
}

void Canvas::outline(const Detection& box) {
  constexpr int kThickness = 3;
  constexpr std::array<uint8_t, 3> kGreen = {0, 255, 0};
  const auto pixel = [](float at, int size) {
    return static_cast<int>(at > 0 ? std::min(at, static_cast<float>(size - 1)) : 0);
  };
  const int left = pixel(box.left, width_);
  const int right = pixel(box.right, width_);
  const int top = pixel(box.top, height_);
  const int bottom = pixel(box.bottom, height_);
  for (int y = top; y <= bottom; ++y) {
    for (int x = left; x <= right; ++x) {
      if (std::min({x - left, right - x, y - top, bottom - y}) < kThickness) {
        std::ranges::copy(kGreen, rgb_.begin() + (int64_t{y} * width_ + x) * 3);
      }
    }
  }
}

void Canvas::save_png(const std::string& path) const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width_),
                  .height = static_cast<png_uint_32>(height_),
                  .format = PNG_FORMAT_RGB};
  if (png_image_write_to_file(&image, path.c_str(), 0, rgb_.data(), 0, nullptr) == 0) {
    throw std::runtime_error("cannot write " + path + ": " + image.message);
  }
}
