#include "backends/hexagon/matrix/unit_windows.h"

#include "backends/hexagon/rules.h"

namespace staffa::hexagon {
namespace {

// A wider border would be carried by every tensor on the same grid, so such a layer gets a copy of its input.
constexpr int64_t kWidestSharedBorder = 3;
constexpr int64_t kMostJoinedChannels = 12;

int64_t columns_to_join(const Window& window) {
  return window.channels <= kMostJoinedChannels && window.columns.dilation == 1 ? window.columns.kernel : 1;
}

WindowAxis without_padding(WindowAxis axis) {
  axis.in = axis.span();
  axis.pad_begin = 0;
  return axis;
}

}  // namespace

UnitWindows::Axis::Axis(const WindowAxis& given) : axis(given) {
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t source = axis.source(0, tap);
    const int64_t first = (source % axis.stride + axis.stride) % axis.stride;
    const int64_t phase = std::ranges::find(phases, first, &Phase::first) - phases.begin();
    if (phase == std::ssize(phases)) phases.push_back({first, 0});
    const int64_t offset = (source - first) / axis.stride;
    taps.push_back({phase, offset});
    before = std::max(before, -offset);
    after = std::max(after, offset);
    reads_padding = reads_padding || source < 0 || axis.source(axis.out - 1, tap) >= axis.in;
  }
  for (Phase& phase : phases) {
    phase.size =
        std::min(ceil_div(std::max<int64_t>(axis.in - phase.first, 0), axis.stride), axis.out + after);
    longest = std::max(longest, phase.size);
  }
}

UnitWindows::UnitWindows(const Window& window, const Input& input)
    : window_(window),
      input_(input),
      joined_(input.may_join ? columns_to_join(window) : 1),
      rows_(joined_ > 1 ? without_padding(window.rows) : window.rows),
      columns_(joined_ > 1 ? WindowAxis{.in = window.columns.out, .out = window.columns.out}
                           : window.columns) {
  const auto has_small_border = [](const Axis& own) {
    return own.axis.stride == 1 && own.pitch(own.axis.in) <= own.axis.in + kWidestSharedBorder;
  };
  is_in_place_ = joined_ == 1 && !input.is_unfolded && has_small_border(rows_) && has_small_border(columns_);
}

TileOption::Source UnitWindows::source() const {
  using enum TileOption::Source;
  if (joined_ > 1 || !input_.can_be_dealt) return kDense;
  return is_in_place_ ? kSameGrid : kAsItIs;
}

std::optional<GridNeeds> UnitWindows::needs() const {
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.pad_begin == 0 && axis.in == axis.out;
  };
  if (is_in_place_ && is_pointwise(window_.rows) && is_pointwise(window_.columns)) return std::nullopt;
  const auto pitch = [&](const Axis& own) { return own.pitch(is_in_place_ ? own.axis.in : own.longest); };
  return GridNeeds{pitch(rows_), pitch(columns_), rows_.before, columns_.before,
                   tap_count() > 1 || reads_padding()};
}

std::vector<TapPlace> UnitWindows::taps(int64_t row_pitch) const {
  std::vector<TapPlace> places;
  for (const Axis::Tap& row : rows_.taps) {
    for (const Axis::Tap& column : columns_.taps) {
      places.push_back({(row.phase * std::ssize(columns_.phases) + column.phase) * phase_planes(),
                        row.offset * row_pitch + column.offset});
      if (input_.has_lowered_copy)
        places.push_back({places.back().planes + lowered_start(), places.back().pixels});
    }
  }
  return places;
}

double UnitWindows::preparing_cycles(const PlanContext& context, bool is_wide) const {
  const auto rows = static_cast<double>(dealt_planes() * window_.batch * (rows_.longest + 1));
  if (is_in_place_) return reads_padding() ? PlanContext::kJoinCycles + context.cycles_for(4 * rows) : 0;
  const double vectors =
      rows * static_cast<double>(ceil_div(columns_.longest + 1, kVectorPixels)) * (is_wide ? 2 : 1);
  return PlanContext::kJoinCycles * (joined_ > 1 ? 2 : 1) + 200 * static_cast<double>(phase_count()) +
         context.cycles_for(25 * rows + 5 * vectors);
}

PixelSource UnitWindows::pixels_to_deal(TileBuilder& tiles, const Node& node, int32_t zero_point) const {
  if (joined_ == 1) return tiles.pixels_of(node.inputs[0], input_.fold);
  const dsp::Windows valid = valid_windows(tiles.program(), node, window_, zero_point);
  const bool is_wide = has_wide_codes(tiles.program().graph().input(node, 0));
  PixelSource source = PixelSource::dense(valid.input, {valid.batch, valid.rows.in, valid.columns.in},
                                          window_.channels, is_wide);
  source.last_bytes = PixelSource::dense({}, {}, window_.channels * joined_, is_wide).last_bytes;
  return source.every(0, 1, 0, window_.columns.stride);
}

TileTensor UnitWindows::dealt(TileBuilder& tiles, const Node& node, const Grid& grid,
                              int32_t zero_point) const {
  const PixelSource source = pixels_to_deal(tiles, node, zero_point);
  const TileTensor all = tiles.scratch({grid,
                                        {window_.batch, rows_.longest, columns_.longest},
                                        dealt_planes(),
                                        has_wide_codes(tiles.program().graph().input(node, 0))});
  int64_t first_plane = 0;
  for (const Axis::Phase& row : rows_.phases) {
    for (const Axis::Phase& column : columns_.phases) {
      TileTensor phase = all.part(first_plane, phase_planes());
      const bool is_empty = row.size == 0 || column.size == 0;
      phase.extent = {window_.batch, is_empty ? 0 : row.size, column.size};
      const dsp::TileImage image = phase.image(first_plane == 0 && reads_padding());
      first_plane += phase_planes();
      if (is_empty) {
        tiles.program().emit(dsp::FillBorder{.image = image, .fill = narrow(zero_point)});
        continue;
      }
      dsp::MakeTiles copy =
          source.every(row.first, rows_.axis.stride, column.first, columns_.axis.stride).copy_to(image);
      copy.fills = reads_padding();
      copy.fill = narrow(zero_point);
      tiles.program().emit(copy);
    }
  }
  return all;
}

std::vector<TileTensor> UnitWindows::operands(TileBuilder& tiles, const Node& node, const Grid& grid,
                                              TileForm form, int32_t zero_point) const {
  const std::vector<TileTensor> given = padded(tiles, node, grid, form, zero_point);
  return input_.has_lowered_copy ? std::vector{with_lowered_copy(tiles, given[0])} : given;
}

TileTensor UnitWindows::with_lowered_copy(TileBuilder& tiles, const TileTensor& paired) const {
  TileTensor outline = paired;
  outline.planes = input_planes();
  const TileTensor both = tiles.scratch(outline);
  const int64_t lead = reads_padding() ? paired.grid.lead : 0;
  for (const bool lowers : {false, true}) {
    tiles.program().emit(
        dsp::Recode{.input = paired.at(0, -lead),
                    .is_wide = 1,
                    .runs = 1,
                    .vectors = narrow((lead + paired.planes * paired.grid.plane_pitch) / kVectorPixels),
                    .output = both.at(lowers ? lowered_start() : 0, -lead),
                    .change = lowers ? dsp::Recode::Change::kLower : dsp::Recode::Change::kNone,
                    .high = UINT16_MAX});
  }
  return both;
}

std::vector<TileTensor> UnitWindows::padded(TileBuilder& tiles, const Node& node, const Grid& grid,
                                            TileForm form, int32_t zero_point) const {
  if (!is_in_place_) {
    const TileTensor phases = dealt(tiles, node, grid, zero_point);
    return form == TileForm::kPlain ? std::vector{phases} : tiles.recoded(phases, form);
  }
  std::vector operands = {tiles.tiles_of(node.inputs[0], form)};
  std::vector fills = {form == TileForm::kRaised ? zero_point << 8 : zero_point};
  if (form == TileForm::kLowBytes) {
    operands.push_back(tiles.tiles_of(node.inputs[0], TileForm::kHighBytes));
    fills = {zero_point & UINT8_MAX, zero_point >> 8};
  }
  for (size_t i = 0; reads_padding() && i < operands.size(); ++i) tiles.fill_border(operands[i], fills[i]);
  return operands;
}

}  // namespace staffa::hexagon
