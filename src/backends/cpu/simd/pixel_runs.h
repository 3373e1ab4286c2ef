// What the loops of depthwise convolutions and pools take.
#pragma once

#include "backends/cpu/simd/products.h"

namespace staffa::cpu {

// Neighbouring output pixels of a window that keeps channels apart. It needs 4 channels or more.
struct PixelRun {
  // The first pixel's taps, or for a sliding kernel the starts of the input's rows. Kernels that take two at
  // once may read one more.
  const std::byte* const* taps;
  int64_t tap_count;
  int64_t pixels;
  int64_t
      step;  // In bytes, from one pixel's taps to the next's; for a sliding kernel, from column to column.
  int64_t channels;
  RowsOut output;  // Sums of codes stay int32.

  // [vector of channels][tap][lane], in which the last vector overlaps the one before. Where a kernel takes
  // two taps at once, each lane has its own weight and that of the next tap or row. The taps start with
  // a row above the window, whose own weights are zeros.
  const std::byte* weights;
  int64_t weight_pitch;  // In bytes, from one vector's to the next's.
  const void* start;     // Of each channel's sum.
  Clamp clamp;
  int32_t shift;  // Of a 16-bit code, to get at one of its bytes.

  // These are for a sliding kernel.
  int64_t left;  // The column of the first pixel's first tap.
  int64_t width;
  uint16_t padding;  // The code that lies beside the input.

  // These are for one that also makes the next row of output, whose windows lie one row further down.
  int64_t first_row;  // Of the upper window, at which `taps` starts.
  int64_t window_rows;
  const void* lower_start;
  std::byte* lower_output;
};
using RunKernel = void (*)(const PixelRun&);

// A sliding kernel reads each column once for all the pixels that use it. Its windows may reach half their
// width into the padding.
constexpr int64_t kLeastSlidingPixels = 4;
constexpr int64_t kSlidingTile = 8;

struct DepthwiseKernels {
  int64_t lanes = 0;  // It takes half as many, and so on, where there are fewer channels.
  int64_t taps_at_once = 1;
  int64_t weight_bytes = 0;
  RunKernel any_window = nullptr;
  // Null for a window that has none. It needs `lanes` channels.
  RunKernel (*find_sliding)(int64_t width, int64_t stride, int64_t output_rows) = nullptr;
};

// Winograd's F(m x m, 3 x 3). Each transform writes or reads `side * side` planes that lie `stride` apart.
struct WinogradScheme {
  int64_t side() const { return outputs + 2; }

  int64_t outputs = 0;
  // From 9 planes of `count` elements.
  void (*weights)(const std::byte* taps, int64_t count, std::byte* planes, int64_t stride) = nullptr;
  // It needs 8 channels of float32, or 32 of codes. Each plane takes whole vectors.
  void (*input)(const std::byte* const* pixels, int64_t channels, std::byte* planes,
                int64_t stride) = nullptr;
  // A null pixel is left out.
  void (*output)(const std::byte* planes, int64_t stride, int64_t first_channel, int64_t channels,
                 const OutputStage&, std::byte* const* pixels) = nullptr;
};

}  // namespace staffa::cpu
