#include "image/frame.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace staffa {
namespace {

using Rgb = std::array<uint8_t, 3>;

bool has_chroma_plane(PixelFormat format) {
  return format == PixelFormat::kNv12 || format == PixelFormat::kNv21;
}

int64_t packed_row_bytes(const Frame& frame, size_t plane) {
  if (plane == 1) return round_up(frame.width, 2);
  if (frame.format == PixelFormat::kRgba) return frame.width * 4;
  return frame.format == PixelFormat::kRgb || frame.format == PixelFormat::kBgr ? frame.width * 3
                                                                                : frame.width;
}

// Full-range BT.601, as in JFIF, with 16 fraction bits.
Rgb from_yuv(int y, int u, int v) {
  const auto channel = [&](int chroma) {
    return static_cast<uint8_t>(std::clamp(y + ((chroma + 32768) >> 16), 0, 255));
  };
  u -= 128;
  v -= 128;
  return {channel(91881 * v), channel(-22554 * u - 46802 * v), channel(116130 * u)};
}

Rgb pixel_at(const Frame& frame, int64_t x, int64_t y) {
  const uint8_t* row = frame.planes[0] + y * frame.strides[0];
  switch (frame.format) {
    case PixelFormat::kRgb:
      return {row[x * 3], row[x * 3 + 1], row[x * 3 + 2]};
    case PixelFormat::kBgr:
      return {row[x * 3 + 2], row[x * 3 + 1], row[x * 3]};
    case PixelFormat::kRgba:
      return {row[x * 4], row[x * 4 + 1], row[x * 4 + 2]};
    case PixelFormat::kGrey:
      return {row[x], row[x], row[x]};
    case PixelFormat::kNv12:
    case PixelFormat::kNv21:
      break;
  }
  const uint8_t* chroma = frame.planes[1] + y / 2 * frame.strides[1] + x / 2 * 2;
  return frame.format == PixelFormat::kNv12 ? from_yuv(row[x], chroma[0], chroma[1])
                                            : from_yuv(row[x], chroma[1], chroma[0]);
}

Affine<int64_t> undo_rotation(const Frame& frame) {
  switch (frame.rotation) {
    case 0:
      return {1, 0, 0, 0, 1, 0};
    case 90:
      return {0, 1, 0, -1, 0, frame.height};
    case 180:
      return {-1, 0, frame.width, 0, -1, frame.height};
    case 270:
      return {0, -1, frame.width, 1, 0, 0};
    default:
      fail(Status::kInvalidArgument, "a frame's rotation is 0, 90, 180 or 270, not ", frame.rotation);
  }
}

}  // namespace

UprightFrame::UprightFrame(const Frame& frame) : frame_(frame), to_stored_(undo_rotation(frame)) {
  if (std::min(frame.width, frame.height) < 1 || std::max(frame.width, frame.height) > kMaxSide) {
    fail(Status::kInvalidArgument, "a frame's sides are 1 to ", kMaxSide, " pixels, not ", frame.width, "x",
         frame.height);
  }
  for (size_t plane = 0; plane < (has_chroma_plane(frame.format) ? 2U : 1U); ++plane) {
    if (frame.planes[plane] == nullptr) {
      fail(Status::kInvalidArgument, "plane ", plane, " of the frame is null");
    }
    const int64_t row_bytes = packed_row_bytes(frame, plane);
    if (frame.strides[plane] == 0) frame_.strides[plane] = row_bytes;
    if (frame_.strides[plane] < row_bytes) {
      fail(Status::kInvalidArgument, "plane ", plane, " of the frame has rows of ", row_bytes,
           " bytes, but a stride of ", frame.strides[plane]);
    }
  }
  if (frame.mirrored) {
    Affine<int64_t>& m = to_stored_;
    m = {-m.xx, m.xy, m.x0 + m.xx * width(), -m.yx, m.yy, m.y0 + m.yx * width()};
  }
}

void UprightFrame::read_rgb_row(int64_t y, uint8_t* rgb) const {
  const Affine<int64_t>& m = to_stored_;
  // Along a reversed axis, a pixel's mapped corner is its far one.
  int64_t stored_x = m.xy * y + m.x0 + std::min<int64_t>(m.xx + m.xy, 0);
  int64_t stored_y = m.yy * y + m.y0 + std::min<int64_t>(m.yx + m.yy, 0);
  for (int64_t x = 0; x < width(); ++x, stored_x += m.xx, stored_y += m.yx) {
    rgb = std::ranges::copy(pixel_at(frame_, stored_x, stored_y), rgb).out;
  }
}

}  // namespace staffa
