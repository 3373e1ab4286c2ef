// Turns a frame into an input tensor: colour, resize, letterbox and normalisation. The result has the
// same bits on every machine.
#pragma once

#include <vector>

#include "image/frame.h"
#include "image/preparation.h"

namespace staffa {

// Keeps its buffers, so that further frames of one size allocate nothing.
class FramePreparer {
 public:
  // `declared` is the input's shape. Its unknown (negative) sizes are taken from the frame.
  void prepare(const Frame& frame, const Preparation& preparation, const std::array<int64_t, 4>& declared);
  // The tensor as floats of any width, or rounded to uint8. Valid until the next call.
  std::span<const std::byte> as(Type type);

  const Shape& shape() const { return shape_; }
  std::span<const float> tensor() const { return tensor_; }

  // From the tensor's pixel coordinates to those of the frame as it was given.
  const Affine<float>& to_frame() const { return to_frame_; }

 private:
  // A triangle filter along one axis, widened when shrinking so that every source pixel counts.
  struct Resampler {
    // Spreads the source's span [start, start + extent) over `count` target pixels from `offset` on.
    void plan(int64_t source_size, double start, double extent, int64_t offset, int64_t count);

    double start = 0;
    double scale = 1;
    int64_t offset = 0;
    int64_t count = 0;
    int64_t taps = 0;
    std::vector<int64_t> first;  // For each target pixel, its first source pixel
    std::vector<float> weights;  // and `taps` weights.
  };

  void plan_axes(const UprightFrame& frame, Fit fit, int64_t width, int64_t height);
  void resize_rows(const UprightFrame& frame);
  std::array<float, 3> resized_pixel(int64_t x, int64_t y) const;

  Resampler across_;
  Resampler down_;
  std::vector<uint8_t> source_row_;
  std::vector<float> resized_rows_;
  std::vector<float> tensor_;
  std::vector<std::byte> converted_;
  Shape shape_;
  Affine<float> to_frame_{};
};

}  // namespace staffa
