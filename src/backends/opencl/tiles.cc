#include "backends/opencl/tiles.h"

#include <algorithm>
#include <bit>

#include "backends/opencl/rules.h"
#include "ops/matmul.h"

namespace staffa::opencl {
namespace {

// An operand whose rows are `length` long and `pitch` apart.
struct PitchedRows {
  // A GPU reads four elements at once only from a multiple of four. So rows of other lengths are first
  // copied to such places, if they are read often enough. What fills the gaps feeds no result.
  static PitchedRows of(Builder& builder, TensorId tensor, int64_t length, int64_t readings) {
    constexpr int64_t kLeastReadings = 4;
    constexpr int64_t kMostCopied = int64_t{1} << 24;
    const int64_t rows = builder.tensor(tensor).count / length;
    const int64_t pitch = round_up(length, int64_t{4});
    if (builder.target().is_serial || pitch == length || length < 3 || readings < kLeastReadings ||
        rows * pitch > kMostCopied)
      return {tensor, length, length};
    const TensorId padded = builder.add_tensor({builder.tensor(tensor).type, rows * pitch});
    Finish copy(Places::dense(padded, rows * pitch));
    copy.append({"Identity", {Places(tensor, {rows, pitch}, {length, 1})}});
    builder.launch_elementwise(copy, rows * pitch);
    return {padded, length, pitch};
  }

  TensorId tensor;
  int64_t length;
  int64_t pitch;
};

// A launch of tile.cl.
class TileCall {
 public:
  // There are `across` by `down` tiles. Each goes `taps` times along its rows of `x`.
  TileCall(Builder& builder, std::string_view kernel, const Tile& tile, const PitchedRows& x, int64_t across,
           int64_t down, int64_t taps, bool in_floats = false)
      : call(builder.call({"teams", "pixels", "tile", kernel}, tile.lanes, in_floats)),
        builder_(builder),
        across_(across),
        down_(down) {
    // A CPU spreads one float over a vector as it loads it.
    const bool reads_four =
        x.pitch % 4 == 0 && !(builder.target().is_serial && builder.tensor(x.tensor).type == Type::kFloat32);
    const int step = reads_four ? 4 : 1;
    x_reads = {across * down * taps * x.pitch * tile.rows, step};
    weight_loads = across * down * taps * x.length * tile.columns();
    team = tile.rows == 1 ? team_for(x.length / step) : 1;
    call.form_teams(team, builder.target().wave);
    call.define("ROWS", tile.rows);
    call.define("BLOCKS", tile.blocks);
    call.define("DEPTH_STEP", step);
    call.define("IS_PADDED", x.pitch > x.length);
    call.number("depth", x.length);
    call.number("pitch", x.pitch);
  }

  void launch(int64_t macs) && { builder_.launch(std::move(call), across_, down_).macs = macs; }

  KernelCall call;
  Reads x_reads{};
  int64_t weight_loads;
  int team;

 private:
  // A layer of one row has too few tiles to fill a GPU, so a team splits the depth of each.
  int team_for(int64_t steps) const {
    constexpr int64_t kEnoughItems = 16384;
    constexpr int64_t kLeastSteps = 4;
    // These teams of a wave read neighbouring weights.
    const auto neighbours =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(across_, 4))));
    const Target& target = builder_.target();
    return largest_team(
        target, std::min({steps / kLeastSteps, target.wave / neighbours, kEnoughItems / (across_ * down_)}));
  }

  Builder& builder_;
  int64_t across_;
  int64_t down_;
};

bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.in == axis.out;
}

void add_panel_weights(const Builder& builder, TileCall& tiles, const Panels& panels,
                       const PanelWeights& weights, int64_t tiles_down) {
  KernelCall& call = tiles.call;
  const bool is_2d = builder.tensor(weights.matrix).sides[0] > 0;
  call.define("W_IS_2D", is_2d);
  call.define("W_IS_ALIGNED", true);
  call.define("W_HOLDS_BYTES", weights.scales.has_value());
  call.define("W_HAS_ZERO_POINTS", weights.zero_points.has_value());
  is_2d ? call.input_2d("w", weights.matrix, tiles.weight_loads)
        : call.input("w", weights.matrix, {tiles.weight_loads, panels.tile.lanes});
  const Reads columns = {panels.columns() * tiles_down * tiles.team, panels.tile.lanes};
  if (weights.scales) call.input("scales", *weights.scales, columns);
  if (weights.zero_points) call.input("zero_points", *weights.zero_points, columns);
  call.axis("group_panels", panels.per_group);
  call.number("panel_stride", panels.panel_stride);
  call.number("w_stride", panels.row_stride);
}

std::string_view conv_method(bool is_split, bool has_bytes) {
  if (has_bytes) return is_split ? "split_byte_conv" : "byte_conv";
  return is_split ? "split_conv" : "conv";
}

}  // namespace

Tile Tile::choose(const Target& target, int64_t rows, int64_t columns) {
  if (!target.is_serial) return {rows < 4 ? 1 : 4, columns > 4 && rows >= 4 ? 2 : 1, 4};
  // A CPU with 16 lanes has 32 registers, and any other is taken to have 16.
  const int blocks = target.lanes == 16 && columns % 64 == 0 ? 4 : (columns > target.lanes ? 2 : 1);
  return {rows < 3 ? 1 : (target.lanes == 16 && blocks < 4 ? 8 : 6), blocks, target.lanes};
}

Panels::Panels(const Target& target, const ConvShape& its_shape)
    : shape(its_shape),
      tile(Tile::choose(target, shape.window.output_pixels(), shape.group_outputs())),
      per_group(ceil_div(shape.group_outputs(), tile.columns())),
      panel_stride(target.is_serial ? shape.depth() * tile.columns() : tile.columns()),
      row_stride(target.is_serial ? tile.columns() : columns()) {
  if (target.holds_2d(columns() / 4, shape.depth()))
    sides = {static_cast<size_t>(columns() / 4), static_cast<size_t>(shape.depth())};
}

void add_window_input(const Builder& builder, KernelCall& call, TensorId x, const Window& window,
                      Reads reads) {
  const Target& target = builder.target();
  const int64_t width = window.columns.in * window.channels / 4;
  const int64_t height = window.batch * window.rows.in;
  if (reads.width == 4 && target.row_alignment > 0 && width % target.row_alignment == 0 &&
      target.holds_2d(width, height)) {
    call.define("X_PADDING", "FROM_BORDER");
    return call.input_2d("x", x, reads.count, {static_cast<size_t>(width), static_cast<size_t>(height)});
  }
  call.define("X_PADDING", builder.is_input(x) ? "FROM_TEST" : "FROM_SPARE");
  call.input("x", x, reads);
  if (!builder.is_input(x)) call.zeros_of(x);
}

void launch_conv(Builder& builder, const Panels& panels, TensorId x, const PanelWeights& weights,
                 const Finish& finish, bool for_winograd) {
  const ConvShape& shape = panels.shape;
  const Tile& tile = panels.tile;
  Window window = shape.window;
  const int64_t readings = tile.rows > 1 ? panels.per_group * window.taps() : 0;
  const PitchedRows rows = PitchedRows::of(builder, x, shape.group_inputs(), readings);
  window.channels = shape.groups * rows.pitch;
  const int64_t down = ceil_div(window.output_pixels(), tile.rows);
  TileCall tiles(builder, "conv", tile, rows, panels.count(), down, window.taps(), for_winograd);
  KernelCall& call = tiles.call;
  if (!for_winograd) call.mark_as_product();
  call.name_method(conv_method(tiles.team > 1, weights.scales.has_value()));
  if (is_pointwise(window.rows) && is_pointwise(window.columns)) {
    call.define("X_PADDING", "NO_PADDING");
    call.input("x", rows.tensor, tiles.x_reads);
  } else {
    add_window_input(builder, call, rows.tensor, window, tiles.x_reads);
  }
  add_panel_weights(builder, tiles, panels, weights, down);
  call.window(window);
  call.number("pixels", window.output_pixels());
  call.number("outputs", shape.outputs);
  call.number("group_outputs", shape.group_outputs());
  finish.write(call, finish.width(shape.group_outputs(), tile.lanes));
  std::move(tiles).launch(finish.results() * shape.depth());
}

void launch_matmul(Builder& builder, const Node& node) {
  const MatMulShape shape = MatMulShape::of(builder.graph(), node);
  const Tile tile = Tile::choose(builder.target(), shape.rows, shape.columns);
  const int64_t across = ceil_div(shape.columns, tile.columns());
  const int64_t matrix_tiles = ceil_div(shape.rows, tile.rows);
  const int64_t down = element_count(shape.batch) * matrix_tiles;
  const PitchedRows x =
      PitchedRows::of(builder, builder.input(node, 0), shape.depth, tile.rows > 1 ? across : 0);
  const PitchedRows w = PitchedRows::of(builder, builder.input(node, 1), shape.columns, matrix_tiles);
  std::vector<int32_t> starts;
  shape.for_each_matrix([&](int64_t a, int64_t b, int64_t) {
    starts.insert(starts.end(), {static_cast<int32_t>(a / x.length * x.pitch),
                                 static_cast<int32_t>(b / w.length * w.pitch)});
  });
  const TensorId places = builder.add_constant(Tensor::from(Type::kInt32, {std::ssize(starts)}, starts));
  const bool is_aligned = w.pitch % tile.lanes == 0;
  const Finish finish = builder.finish(node);
  TileCall tiles(builder, "matmul", tile, x, across, down, 1);
  KernelCall& call = tiles.call;
  call.mark_as_product();
  if (tiles.team > 1) call.name_method("split_matmul");
  call.define("X_PADDING", "NO_PADDING");
  call.define("W_IS_ALIGNED", is_aligned);
  call.input("x", x.tensor, tiles.x_reads);
  call.input("w", w.tensor, {tiles.weight_loads, is_aligned ? tile.lanes : 1});
  call.input("places", places, {2 * across * down * tiles.team});
  call.number("w_stride", w.pitch);
  call.axis("matrix_tiles", matrix_tiles);
  call.number("rows", shape.rows);
  call.number("columns", shape.columns);
  finish.write(call, finish.width(shape.columns, tile.lanes));
  std::move(tiles).launch(count_macs(builder.graph(), node));
}

}  // namespace staffa::opencl
