// The geometry of a window that slides over an image, as convolutions and pools share it.
// One-dimensional, global and pointwise windows are all described as two-dimensional ones.
#pragma once

#include "ops/parameters.h"

namespace staffa {

struct WindowAxis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  // The input position that `tap` of the window at `position` reads. It may lie in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  bool inside(int64_t source) const { return source >= 0 && source < in; }
  // The positions that all windows together span, from the start of the padding.
  int64_t span() const { return (out - 1) * stride + (kernel - 1) * dilation + 1; }
  // How many taps of the window at `position` lie in the input, or in the input and its stated padding.
  int64_t count_taps(int64_t position, bool with_padding) const;
};

struct Window {
  static Window sliding(const Shape& input, const WindowParameters& settings, const Shape& kernel);
  // One window over all positions.
  static Window global(const Shape& input, const WindowParameters& settings);
  // A window of one position, for an input of any rank.
  static Window pointwise(const Shape& input, const WindowParameters& settings);

  int64_t taps() const { return rows.kernel * columns.kernel; }
  int64_t output_pixels() const { return batch * rows.out * columns.out; }
  Shape output_shape(int64_t output_channels) const;

  int64_t input_index(int64_t n, int64_t c, int64_t y, int64_t x) const {
    return channels_last ? ((n * rows.in + y) * columns.in + x) * channels + c
                         : ((n * channels + c) * rows.in + y) * columns.in + x;
  }

  // Sets each output element to `compute(n, c, y, x)`. `output` is a pointer, or a CodesOut.
  template <typename Output, typename Compute>
  void fill_output(Output output, int64_t output_channels, const Compute& compute) const {
    const int64_t plane = rows.out * columns.out;
    for (int64_t n = 0; n < batch; ++n, output = output + plane * output_channels) {
      for (int64_t pixel = 0; pixel < plane; ++pixel) {
        for (int64_t c = 0; c < output_channels; ++c) {
          const int64_t index = channels_last ? pixel * output_channels + c : c * plane + pixel;
          if constexpr (std::is_pointer_v<Output>) {
            output[index] = compute(n, c, pixel / columns.out, pixel % columns.out);
          } else {
            output.set(index, compute(n, c, pixel / columns.out, pixel % columns.out));
          }
        }
      }
    }
  }

  // Calls `visit(tap, source_y, source_x)` for the taps of the window at (y, x) that lie in the input.
  template <typename Visit>
  void for_each_tap(int64_t y, int64_t x, const Visit& visit) const {
    for (int64_t ky = 0; ky < rows.kernel; ++ky) {
      const int64_t source_y = rows.source(y, ky);
      if (!rows.inside(source_y)) continue;
      for (int64_t kx = 0; kx < columns.kernel; ++kx) {
        const int64_t source_x = columns.source(x, kx);
        if (columns.inside(source_x)) visit(ky * columns.kernel + kx, source_y, source_x);
      }
    }
  }

  int64_t batch = 1;
  int64_t channels = 1;
  WindowAxis rows;
  WindowAxis columns;
  bool channels_last = false;
  Shape output_positions;  // The output's shape without its channel axis.
};

// The axes of a window in any number of dimensions, over an input with channels first.
std::vector<WindowAxis> window_axes(const Shape& input, const WindowParameters& settings,
                                    const Shape& kernel);

// The place in an input plane that a tap reads for an output position, or -1 in the padding. All three count
// with the last axis fastest.
int64_t window_source(const std::vector<WindowAxis>& axes, int64_t position, int64_t tap);

// Of a window of `rank` dimensions, `count` of its axes from `first` on.
WindowParameters window_part(WindowParameters whole, size_t rank, size_t first, size_t count);

// `count` numbers of at least `least`, which is also their default. `label` names them in an error.
Ints checked_setting(std::string_view label, Ints values, size_t count, int64_t least);

}  // namespace staffa
