// A picture in the caller's memory, read upright and a row at a time.
#pragma once

#include <array>
#include <cstdint>

namespace staffa {

// The values are those of `staffa_pixel_format`.
enum class PixelFormat : uint8_t { kRgb = 1, kBgr = 2, kRgba = 3, kGrey = 4, kNv12 = 5, kNv21 = 6 };

// Maps a point (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0).
template <typename T>
struct Affine {
  T xx, xy, x0;
  T yx, yy, y0;
};

struct Frame {
  PixelFormat format = PixelFormat::kRgb;
  int64_t width = 0;
  int64_t height = 0;
  // NV12 and NV21 have their chroma in the second plane. A stride of 0 means that rows are packed.
  std::array<const uint8_t*, 2> planes{};
  std::array<int64_t, 2> strides{};
  // The picture is upright after a clockwise turn by `rotation` degrees, and then a left-right flip.
  int rotation = 0;
  bool mirrored = false;
};

class UprightFrame {
 public:
  static constexpr int64_t kMaxSide = 65535;

  // Fails on a frame that describes no picture.
  explicit UprightFrame(const Frame& frame);

  int64_t width() const { return turned() ? frame_.height : frame_.width; }
  int64_t height() const { return turned() ? frame_.width : frame_.height; }

  // From upright coordinates to the frame's own, with (0, 0) at the corner of a pixel.
  const Affine<int64_t>& to_stored() const { return to_stored_; }

  // Writes `width()` pixels of three bytes.
  void read_rgb_row(int64_t y, uint8_t* rgb) const;

 private:
  bool turned() const { return frame_.rotation % 180 != 0; }

  Frame frame_;
  Affine<int64_t> to_stored_{};
};

}  // namespace staffa
