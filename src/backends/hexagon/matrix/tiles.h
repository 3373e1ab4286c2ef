// Where the pixels of a tiled tensor lie. `protocol/tile_commands.h` describes the layout.
#pragma once

#include "backends/hexagon/program.h"
#include "base/arithmetic.h"
#include "ops/window.h"

namespace staffa::hexagon {

constexpr int64_t kPlane = dsp::kPlaneChannels;
constexpr int64_t kTilePixels = dsp::kTilePixels;
constexpr int64_t kTileBytes = dsp::kTileBytes;
constexpr int64_t kVectorPixels = dsp::kVectorBytes / kPlane;

inline int64_t channels_of(const Value& value) { return value.shape.back(); }
inline int64_t planes_for(int64_t channels) { return ceil_div(channels, kPlane); }
inline bool has_wide_codes(const Value& value) { return size_of(value.type) == 2; }

// The pixels of a tensor whose channels are last.
struct Extent {
  static Extent of(const Shape& shape) {
    if (shape.size() == 4) return {shape[0], shape[1], shape[2]};
    return shape.size() == 3 ? Extent{shape[0], 1, shape[1]} : flat(shape);
  }
  static Extent flat(const Shape& shape) { return {1, 1, element_count(shape) / shape.back()}; }

  int64_t images;
  int64_t height;
  int64_t width;
};

// Whether the window sees a tensor of this shape as its Extent does.
inline bool is_image_of(const Window& window, const Shape& shape) {
  const Extent extent = Extent::of(shape);
  return window.channels_last && extent.images == window.batch && extent.height == window.rows.in &&
         extent.width == window.columns.in;
}

// What a layer asks of the grid that it works on.
struct GridNeeds {
  void include(const GridNeeds& other) {
    rows = std::max(rows, other.rows);
    columns = std::max(columns, other.columns);
    top = std::max(top, other.top);
    left = std::max(left, other.left);
    has_windows = has_windows || other.has_windows;
  }

  int64_t rows = 0;  // These two count the image and its border.
  int64_t columns = 0;
  int64_t top = 0;  // How far a window reaches before the image.
  int64_t left = 0;
  bool has_windows = false;
};

// The spacing of pixels, which tensors share where one is made from the other pixel by pixel.
struct Grid {
  static Grid of(int64_t images, const GridNeeds& needs) {
    const int64_t row = round_up(needs.columns, kVectorPixels);
    return {.row_pitch = row,
            .image_pitch = needs.rows * row,
            .plane_pitch = round_up(images * needs.rows * row, kTilePixels),
            .lead = round_up(needs.top * row + needs.left, kTilePixels),
            .trail = needs.has_windows ? 2 * kTilePixels : 0};
  }

  // Up to the last pixel of the last image.
  int64_t pixels(const Extent& extent) const {
    return (extent.images - 1) * image_pitch + (extent.height - 1) * row_pitch + extent.width;
  }

  int64_t row_pitch;
  int64_t image_pitch;
  int64_t plane_pitch;
  int64_t lead;   // The border before the first plane.
  int64_t trail;  // What the unit reads after the last plane, for results that are not used.
};

struct TileTensor {
  int64_t pixel_bytes() const { return kPlane * dsp::code_bytes(is_wide); }
  int64_t plane_bytes() const { return grid.plane_pitch * pixel_bytes(); }
  int64_t bytes() const { return planes * plane_bytes() + (grid.lead + grid.trail) * pixel_bytes(); }
  int64_t pixels() const { return grid.pixels(extent); }
  // `pixel` may lie in the lead.
  dsp::Ref at(int64_t plane, int64_t pixel = 0) const {
    return start + narrow(plane * plane_bytes() + (grid.lead + pixel) * pixel_bytes());
  }

  // Some of its planes. Their lead is the end of the plane before them.
  TileTensor part(int64_t first, int64_t count) const {
    TileTensor view = *this;
    view.start = at(first, -grid.lead);
    view.planes = count;
    return view;
  }

  dsp::TileImage image(bool with_lead = false) const {
    return {with_lead ? start : at(0),
            is_wide,
            narrow(planes),
            narrow(extent.images),
            narrow(with_lead ? grid.lead : 0),
            narrow(grid.plane_pitch),
            narrow(grid.image_pitch),
            narrow(grid.row_pitch),
            narrow(extent.height),
            narrow(extent.width)};
  }

  Grid grid;
  Extent extent;
  int64_t planes;
  bool is_wide;
  bool is_paired = false;
  dsp::Ref start{};  // Of the lead: in VTCM, or else in the arena.
};

}  // namespace staffa::hexagon
