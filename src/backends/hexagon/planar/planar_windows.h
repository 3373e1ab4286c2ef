// Lays windows over a planar tensor, for the commands that take dsp::PlanarWindows.
#pragma once

#include "backends/hexagon/planar/planar_builder.h"

namespace staffa::hexagon {

// The gap that the padding on either side of a row needs.
inline int64_t gap_for(const WindowAxis& columns) {
  return std::max<int64_t>({columns.pad_begin, columns.span() - columns.pad_begin - columns.in, 0});
}

// Rows that are to be written into planes, from any of their pixels on.
struct PlanarRows {
  static PlanarRows of(const PlanarTensor& tensor) { return {tensor.codes(), tensor.row_pitch}; }
  // Every so many of them, from a first one on.
  PlanarRows every(int64_t first, int64_t step) const;

  dsp::PlanarCodes planes;
  int64_t row_pitch;
};

// A window's padding may be negative, where it starts inside the image.
struct PlanarWalk {
  // The windows that one segment holds, if `taps` of each lie in its vector.
  int64_t segment_columns() const {
    return ceil_div(kVector / input.code_bytes - (taps - 1), columns.stride);
  }
  // It takes all pixels as one run, with their gaps.
  bool is_flat() const {
    return rows.stride == 1 && columns.stride == 1 && input.row_pitch == output.row_pitch &&
           !doubles_columns && !skips_rows;
  }

  // An estimate, given that for a segment of four planes.
  double packets(double each_segment) const;
  dsp::PlanarWindows windows(PlanarBuilder& planar) const;

  PlanarTensor input;
  WindowAxis rows;
  WindowAxis columns;
  PlanarRows output;
  int64_t taps = 1;
  int32_t fill = 0;
  bool doubles_columns = false;
  bool skips_rows = false;  // Other rows lie between the output's.
};

// The largest code of each window, which for one of a single tap is a copy.
double pool_packets(const PlanarWalk& walk);
dsp::PlanarPool pool_over(PlanarBuilder& planar, const PlanarWalk& walk);

}  // namespace staffa::hexagon
