#include "backends/hexagon/planar/planar_windows.h"

#include "backends/hexagon/estimates.h"

namespace staffa::hexagon {
namespace {

int64_t flat_pixels(const PlanarWalk& walk) {
  return (walk.rows.out - 1) * walk.output.row_pitch + walk.columns.out;
}

int64_t reach_of(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation; }

}  // namespace

PlanarRows PlanarRows::every(int64_t first, int64_t step) const {
  PlanarRows some{planes, row_pitch * step};
  some.planes.start = planes.start + narrow(first * row_pitch * dsp::code_bytes(planes.is_wide));
  return some;
}

double PlanarWalk::packets(double each_segment) const {
  constexpr double kBand = 140;
  constexpr double kFramedVector = 7;
  const int64_t written = segment_columns() / (doubles_columns ? 2 : 1);
  const int64_t segments =
      is_flat() ? ceil_div(flat_pixels(*this), written) : rows.out * ceil_div(columns.out, written);
  const int64_t vectors = rows.span() * input.row_pitch * input.code_bytes / kVector + 2;
  return kCommandPackets + static_cast<double>(dsp::groups_for(narrow(input.channels))) *
                               (kBand + kFramedVector * static_cast<double>(vectors) +
                                each_segment * static_cast<double>(segments));
}

dsp::PlanarWindows PlanarWalk::windows(PlanarBuilder& planar) const {
  const int64_t before = (rows.pad_begin * input.row_pitch + columns.pad_begin) * input.code_bytes;
  const int64_t lead_vectors = ceil_div(std::max<int64_t>(before, 0), kVector);
  const PlanarBuilder::Mask mask = planar.mask_of(input, lead_vectors);
  const int64_t output_bytes = dsp::code_bytes(output.planes.is_wide);
  const int64_t row_columns = is_flat() ? segment_columns() : columns.out;
  dsp::PlanarWindows made{
      .input = input.codes(),
      .mask = mask.start,
      .lead_vectors = narrow(lead_vectors),
      .mask_vectors = mask.vectors,
      .fill = narrow(fill),
      .origin = narrow(lead_vectors * kVector - before),
      .row_step = narrow((is_flat() ? row_columns : rows.stride * input.row_pitch) * input.code_bytes),
      .reach = narrow((reach_of(rows) * input.row_pitch + reach_of(columns) + 1) * input.code_bytes - 1),
      .rows = narrow(is_flat() ? ceil_div(flat_pixels(*this), row_columns) : rows.out),
      .columns = narrow(row_columns),
      .stride = narrow(columns.stride),
      .output = output.planes,
      .output_row_step = narrow((is_flat() ? row_columns : output.row_pitch) * output_bytes),
      .output_bytes = narrow((flat_pixels(*this) + (doubles_columns ? columns.out : 0)) * output_bytes)};
  // A band is the size at which l2fetch works best, or enough that its windows' reach is a small part of it.
  constexpr int64_t kBandBytes = 8 * 1024;
  const int64_t overhead = (made.band_vectors(1) + dsp::PlanarWindows::kExtraVectors + 1) * kVector;
  const int64_t room = planar.program().fast_memory_limit() / dsp::kChannelsTogether - overhead;
  const int64_t wanted = std::max<int64_t>(kBandBytes, 4 * int64_t{made.reach});
  const int64_t most_rows = 1 + (room > 0 ? std::min(wanted, room) : wanted) / made.row_step;
  made.band_rows = narrow(ceil_div(made.rows, ceil_div(made.rows, most_rows)));
  return made;
}

double pool_packets(const PlanarWalk& walk) {
  return walk.packets(static_cast<double>(20 + 9 * walk.rows.kernel + 5 * (walk.columns.kernel - 1)));
}

dsp::PlanarPool pool_over(PlanarBuilder& planar, const PlanarWalk& walk) {
  return {walk.windows(planar), narrow(walk.rows.kernel),
          narrow(walk.rows.dilation * walk.input.row_pitch * walk.input.code_bytes),
          narrow(walk.columns.kernel), walk.doubles_columns};
}

}  // namespace staffa::hexagon
