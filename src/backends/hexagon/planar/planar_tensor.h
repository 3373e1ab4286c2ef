// Where the pixels of a planar tensor lie. `protocol/planar_commands.h` describes the layout.
#pragma once

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"

namespace staffa::hexagon {

// One image, whose channels are last in the graph.
struct PlanarTensor {
  static bool suits(const Value& value) {
    return value.holds_codes() && value.shape.size() == 4 && value.shape[0] == 1 && value.bytes() > 0;
  }
  static PlanarTensor of(const Value& value, int64_t gap) {
    return {value.shape[3], value.shape[1], value.shape[2], value.shape[2] + gap, size_of(value.type)};
  }

  // Up to the last one of the image.
  int64_t pixels() const { return (height - 1) * row_pitch + width; }
  // Tensors of 8 bits and of 16 have their pixels at the same places.
  int64_t plane_pixels() const { return round_up(pixels(), kVector); }
  int64_t plane_bytes() const { return plane_pixels() * code_bytes; }
  int64_t bytes() const { return channels * plane_bytes(); }
  int64_t vectors() const { return bytes() / kVector; }
  bool is_wide() const { return code_bytes == 2; }

  PlanarTensor part(int64_t first, int64_t count) const {
    PlanarTensor view = *this;
    view.start = start + narrow(first * plane_bytes());
    view.channels = count;
    return view;
  }
  dsp::PlanarCodes codes() const { return {start, is_wide(), narrow(channels), narrow(plane_bytes())}; }

  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t row_pitch;
  int64_t code_bytes;
  dsp::Ref start{};
};

}  // namespace staffa::hexagon
