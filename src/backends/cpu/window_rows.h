// Cuts the output rows of a window that keeps channels apart into runs of pixels with like taps.
#pragma once

#include "backends/cpu/conv_layer.h"

namespace staffa::cpu {

class WindowRows {
 public:
  // Taps in the padding read `padding`.
  template <typename T>
  WindowRows(const Window& window, T padding)
      : window_(window), element_bytes_(sizeof(T)), padding_(padding_bytes(window, sizeof(T))) {
    std::fill_n(padding_.as<T>(), padding_bytes(window, sizeof(T)) / sizeof(T), padding);
  }

  int64_t scratch_bytes() const { return window_.taps() * int64_t{sizeof(std::byte*)}; }

  // Calls `visit(run, x)`. A pixel whose window crosses the left or right border is a run of its own.
  template <typename Visit>
  void for_each_run(PixelSource input, int64_t row, std::byte* output, std::byte* scratch,
                    const Visit& visit) const {
    const WindowAxis rows = window_.rows;
    const WindowAxis columns = window_.columns;
    const int64_t pitch = window_.channels * element_bytes_;
    const int64_t image = row / rows.out;
    const int64_t top = rows.source(row % rows.out, 0);
    auto* taps = reinterpret_cast<const std::byte**>(scratch);
    for (int64_t x = 0; x < columns.out;) {
      const int64_t room = columns.in - 1 - columns.source(x, columns.kernel - 1);
      const bool is_inside = columns.source(x, 0) >= 0 && room >= 0;
      const int64_t pixels = is_inside ? std::min(room / columns.stride + 1, columns.out - x) : 1;
      for (int64_t ky = 0; ky < rows.kernel; ++ky) {
        const int64_t y = top + ky * rows.dilation;
        const int64_t start = (image * rows.in + y) * columns.in - input.first;
        for (int64_t kx = 0; kx < columns.kernel; ++kx) {
          const int64_t source = columns.source(x, kx);
          taps[ky * columns.kernel + kx] = rows.inside(y) && columns.inside(source)
                                               ? input.data + (start + source) * pitch
                                               : padding_.data();
        }
      }
      visit(PixelRun{taps, window_.taps(), pixels, columns.stride * window_.channels, window_.channels,
                     nullptr, output + x * pitch},
            x);
      x += pixels;
    }
  }

 private:
  static int64_t padding_bytes(const Window& window, int64_t size) {
    return std::max<int64_t>(window.columns.in, 1) * window.channels * size;
  }

  Window window_;
  int64_t element_bytes_;
  AlignedBuffer padding_;
};

}  // namespace staffa::cpu
