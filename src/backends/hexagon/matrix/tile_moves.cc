// Joins, slices, resizes and pools on tiles.
#include <bit>

#include "backends/hexagon/matrix/tile_builder.h"
#include "backends/hexagon/rules.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "protocol/footprint.h"

namespace staffa::hexagon {
namespace {

using enum TileOption::Source;

double dense_vectors_of(const Value& value) { return static_cast<double>(value.bytes()) / dsp::kVectorBytes; }
double stored_vectors_of(const Value& value) {
  return likely_vectors(value) * (has_wide_codes(value) ? 2 : 1);
}
double rows_of(const Value& value) {
  const Extent extent = Extent::of(value.shape);
  return static_cast<double>(planes_for(channels_of(value)) * extent.images * extent.height);
}

// The parts that were written elsewhere are copied.
void write_concat(TileBuilder& tiles, const Node& node) {
  const ValueId id = node.outputs[0];
  const auto is_paired = [&](ValueId own) { return tiles.has(own, TileForm::kPaired); };
  const TileTensor whole = tiles.place_output(
      node, is_paired(id) || (!tiles.has(id, TileForm::kPlain) && is_paired(node.inputs[0])));
  int64_t first = 0;
  for (const ValueId input : node.inputs) {
    const bool comes_paired = is_paired(input) && (whole.is_paired || !tiles.has(input, TileForm::kPlain));
    const TileTensor part = tiles.tiles_of(input, comes_paired ? TileForm::kPaired : TileForm::kPlain);
    if (part.at(0) != whole.at(first)) tiles.copy(part, whole.part(first, part.planes));
    first += part.planes;
  }
  tiles.finish_output(node);
}

// How a Rearrange walks along one axis: from `start`, by `step`, and with each place written `repeats` times.
struct AxisWalk {
  static std::optional<AxisWalk> of(const Rearrangement& copy, int64_t axis) {
    AxisWalk walk{.start = copy.starts[axis]};
    bool has_walked = false;
    for (const Rearrangement::Factor& factor : copy.factors) {
      if (factor.to_axis != axis || factor.size == 1) continue;
      if (factor.step == 0) {
        walk.repeats *= factor.size;
      } else if (factor.step < 0 || factor.from_axis != axis || std::exchange(has_walked, true) ||
                 walk.repeats > 1) {
        return std::nullopt;
      } else {
        walk.step = factor.step;
      }
    }
    return walk;
  }
  bool is_plain() const { return step == 1 && repeats == 1; }

  int64_t start;
  int64_t step = 1;
  int64_t repeats = 1;
};

void write_max_pool(TileBuilder& tiles, const Node& node) {
  const Window window = pool_window(tiles.program().graph(), node);
  dsp::TileMaxPool pool{.input = tiles.tiles_of(node.inputs[0], TileForm::kPlain).image(),
                        .output = tiles.place_output(node, false).image(),
                        .rows = to_dsp(window.rows, window.rows.in),
                        .columns = to_dsp(window.columns, window.columns.in),
                        .top = narrow(window.rows.pad_begin),
                        .left = narrow(window.columns.pad_begin)};
  pool.line_vectors = dsp::least_line_vectors(pool);
  tiles.program().emit(pool);
  tiles.finish_output(node);
}

void write_mean(TileBuilder& tiles, const Node& node) {
  ProgramBuilder& builder = tiles.program();
  const FixedAveragePool pool = FixedAveragePool::of(builder.graph(), node);
  const TileTensor input = tiles.tiles_of(node.inputs[0], TileForm::kPlain);
  tiles.fill_border(input, pool.input_zero_point);
  builder.emit(dsp::TileMean{input.image(), pool.input_zero_point, narrow(pool.drop), to_dsp(pool.rescale[0]),
                             to_dsp(pool.output), builder.place_output(node), narrow(pool.window.channels)});
}

}  // namespace

TileOption concat_on_tiles(const PlanContext& context, const Node& node) {
  const Value& output = context.graph.output(node);
  const auto fills_planes = [&](ValueId id) { return channels_of(context.graph.values[id]) % kPlane == 0; };
  if (axis_of(context.graph, node) + 1 != output.shape.size() ||
      !std::ranges::all_of(std::span(node.inputs).first(node.inputs.size() - 1), fills_planes)) {
    return TileOption::refused("");
  }
  // Most parts are written in place, either way.
  return {.cycles = context.cycles_for(stored_vectors_of(output) / 2),
          .dense_cycles = context.cycles_for(dense_vectors_of(output)),
          .sources = std::vector(node.inputs.size(), kSameGrid),
          .compile = [&node](TileBuilder& tiles) { write_concat(tiles, node); }};
}

TileOption move_on_tiles(const PlanContext& context, const Node& node) {
  constexpr int64_t kMostRowRepeats = 64;
  const Value& input = context.graph.input(node, 0);
  const Value& output = context.graph.output(node);
  if (input.shape.size() != 4 || output.shape.size() != 4) return TileOption::refused("");
  const auto& copy = node.parameters.as<Rearrangement>();
  const auto images = AxisWalk::of(copy, 0);
  const auto rows = AxisWalk::of(copy, 1);
  const auto columns = AxisWalk::of(copy, 2);
  const auto channels = AxisWalk::of(copy, 3);
  if (!images || !rows || !columns || !channels || !images->is_plain() || images->start != 0 ||
      !channels->is_plain() || channels->start % kPlane != 0 ||
      !std::has_single_bit(static_cast<uint64_t>(rows->repeats)) || rows->repeats > kMostRowRepeats ||
      columns->repeats > (columns->step == 1 ? 2 : 1)) {
    return TileOption::refused("");
  }
  const auto write = [&node, down = *rows, across = *columns,
                      first_plane = channels->start / kPlane](TileBuilder& tiles) {
    const TileTensor from = tiles.tiles_of(node.inputs[0], TileForm::kPlain);
    const TileTensor to = tiles.place_output(node, false);
    dsp::MakeTiles command = PixelSource::of(from.part(first_plane, to.planes))
                                 .every(down.start, down.step, across.start, across.step)
                                 .copy_to(to.image());
    command.row_doublings = std::countr_zero(static_cast<uint64_t>(down.repeats));
    command.doubles_columns = across.repeats == 2;
    tiles.program().emit(command);
    tiles.finish_output(node);
  };
  return {.cycles = context.cycles_for(3 * stored_vectors_of(output) + 25 * rows_of(output)),
          .dense_cycles =
              offset_as_view(context.graph, node) ? 0 : context.cycles_for(3 * dense_vectors_of(output)),
          .sources = {kOwnGrid},
          .needs = GridNeeds(),
          .compile = write};
}

TileOption max_pool_on_tiles(const PlanContext& context, const Node& node) {
  const Window window = pool_window(context.graph, node);
  const Value& input = context.graph.input(node, 0);
  const Value& output = context.graph.output(node);
  if (!is_image_of(window, input.shape) || window.columns.stride > 2 ||
      window.rows.span() > dsp::TileTracer::kMostPoolRows)
    return TileOption::refused("");
  const auto loads =
      static_cast<double>(window.columns.stride * (window.rows.kernel + window.columns.kernel + 2));
  return {.cycles = context.cycles_for(loads * stored_vectors_of(output) + 60 * rows_of(output)),
          .dense_cycles =
              context.cycles_for((loads + 4) * dense_vectors_of(output) + 2 * dense_vectors_of(input)),
          .sources = {kOwnGrid},
          .needs = GridNeeds(),
          .compile = [&node](TileBuilder& tiles) { write_max_pool(tiles, node); }};
}

TileOption mean_on_tiles(const PlanContext& context, const Node& node) {
  const Window window = pool_window(context.graph, node);
  const Value& input = context.graph.input(node, 0);
  const auto covers = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.kernel >= axis.pad_begin + axis.in;
  };
  if (!is_image_of(window, input.shape) || context.folds.of(node.inputs[0]) > 1 || !covers(window.rows) ||
      !covers(window.columns))
    return TileOption::refused("");
  const auto sheets = static_cast<double>(window.batch * planes_for(window.channels));
  return {.cycles = PlanContext::kJoinCycles + context.cycles_for(3 * stored_vectors_of(input) + 80 * sheets),
          .dense_cycles = context.cycles_for(4 * dense_vectors_of(input)),
          .sources = {kOwnGrid},
          .writes_dense = true,
          .compile = [&node](TileBuilder& tiles) { write_mean(tiles, node); }};
}

}  // namespace staffa::hexagon
