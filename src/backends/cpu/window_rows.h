// Cuts the output rows of a window that keeps channels apart into runs of pixels with like taps.
#pragma once

#include <bit>

#include "backends/cpu/layer.h"

namespace staffa::cpu {

// `count` elements of `bytes` each, which are the code `value` or else float32 zeros.
inline AlignedBuffer padding_of(int64_t count, int64_t bytes, int32_t value) {
  AlignedBuffer padding(count * bytes);
  if (bytes == 2) {
    std::fill_n(padding.as<uint16_t>(), count, value);
  } else {
    std::fill_n(padding.as<uint8_t>(), count * bytes, value);
  }
  return padding;
}

class WindowRows {
 public:
  // Taps in the padding read `padding`, which is 0 for float32.
  WindowRows(const Window& window, int64_t element_bytes, int32_t padding)
      : window_(window),
        pitch_(window.channels * element_bytes),
        padding_(
            padding_of(std::max<int64_t>(window.columns.in, 1) * window.channels, element_bytes, padding)) {}

  int64_t scratch_bytes() const { return (window_.taps() + 2) * int64_t{sizeof(std::byte*)}; }
  const std::byte* padding() const { return padding_.data(); }

  // Points `run` at each of the runs that cover some columns of an output row, and calls `visit(x)`. A
  // pixel whose window crosses the left or right border is a run of its own.
  template <typename Visit>
  void for_each_run(PixelSource input, int64_t row, int64_t first, int64_t end, PixelRun& run,
                    std::byte* scratch, const Visit& visit) const {
    const WindowAxis rows = window_.rows;
    const WindowAxis columns = window_.columns;
    const int64_t image = row / rows.out;
    const int64_t top = rows.source(row % rows.out, 0);
    auto* taps = reinterpret_cast<const std::byte**>(scratch);
    taps[window_.taps()] = padding();
    run.taps = taps;
    run.tap_count = window_.taps();
    run.step = columns.stride * pitch_;
    run.channels = window_.channels;
    for (int64_t x = first; x < end;) {
      const int64_t room = columns.in - 1 - columns.source(x, columns.kernel - 1);
      const bool is_inside = columns.source(x, 0) >= 0 && room >= 0;
      const int64_t pixels = is_inside ? std::min(room / columns.stride + 1, end - x) : 1;
      for (int64_t ky = 0; ky < rows.kernel; ++ky) {
        const int64_t y = top + ky * rows.dilation;
        const std::byte* start = rows.inside(y) ? input.row(image * rows.in + y) : nullptr;
        for (int64_t kx = 0; kx < columns.kernel; ++kx) {
          const int64_t source = columns.source(x, kx);
          taps[ky * columns.kernel + kx] =
              start != nullptr && columns.inside(source) ? start + source * pitch_ : padding();
        }
      }
      run.pixels = pixels;
      visit(x);
      x += pixels;
    }
  }

 private:
  Window window_;
  int64_t pitch_;
  AlignedBuffer padding_;
};

// Weights as a PixelRun has them.
class TapWeights {
 public:
  // A tap that is taken together with another has that one `next` taps after it. `weight(channel, tap)` gives
  // a float or a digit.
  TapWeights(const DepthwiseKernels& kernels, int64_t channels, int64_t taps, int64_t next,
             const auto& weight)
      : lanes_(std::min<int64_t>(kernels.lanes, std::bit_floor<uint64_t>(channels))),
        tap_bytes_(lanes_ * kernels.weight_bytes),
        above_(next),
        pitch_((above_ + taps) * tap_bytes_),
        bytes_(ceil_div(channels, lanes_) * pitch_),
        packed_(bytes_) {
    using Weight = std::conditional_t<std::is_same_v<decltype(weight(0, 0)), float>, float, int16_t>;
    auto* to = packed_.as<Weight>();
    for (int64_t start = 0; start < channels; start += lanes_) {
      const int64_t first = std::min(start, channels - lanes_);
      for (int64_t tap = -above_; tap < taps; ++tap) {
        for (int64_t c = first; c < first + lanes_; ++c) {
          *to++ = static_cast<Weight>(tap >= 0 ? weight(c, tap) : 0);
          if (kernels.taps_at_once == 2)
            *to++ = static_cast<Weight>(tap + next < taps ? weight(c, tap + next) : 0);
        }
      }
    }
  }

  int64_t bytes() const { return bytes_; }
  // Gives them to a run that starts at that tap.
  void lend(PixelRun& run, int64_t first_tap = 0) const {
    run.weights = packed_.data() + (above_ + first_tap) * tap_bytes_;
    run.weight_pitch = pitch_;
  }

 private:
  int64_t lanes_;
  int64_t tap_bytes_;
  int64_t above_;
  int64_t pitch_;
  int64_t bytes_;
  AlignedBuffer packed_;
};

}  // namespace staffa::cpu
