// Convolutions and matrix products.
#include "backends/opencl/rules.h"
#include "backends/opencl/storage.h"
#include "ops/conv.h"
#include "ops/matmul.h"

namespace staffa::opencl {
namespace {

// What one work-item computes: `rows` by `blocks` vectors.
struct Tile {
  static Tile choose(const Target& target, int64_t rows, int64_t columns) {
    if (!target.is_serial) return {rows < 4 ? 1 : 4, columns > 4 && rows >= 4 ? 2 : 1, 4};
    // A CPU with 16 lanes has 32 registers, and any other is taken to have 16.
    const int blocks = target.lanes == 16 && columns % 64 == 0 ? 4 : (columns > target.lanes ? 2 : 1);
    return {rows < 3 ? 1 : (target.lanes == 16 && blocks < 4 ? 8 : 6), blocks, target.lanes};
  }

  int64_t columns() const { return int64_t{blocks} * lanes; }

  int rows;
  int blocks;
  int lanes;
};

KernelCall tile_call(Builder& builder, std::string_view kernel, const Tile& tile, TensorId x, int64_t depth,
                     int64_t steps) {
  // A CPU spreads one float over a vector as it loads it.
  const bool reads_four =
      depth % 4 == 0 && !(builder.target().is_serial && builder.tensor(x).type == Type::kFloat32);
  KernelCall call = builder.call({"tile", kernel}, tile.lanes);
  call.define("ROWS", tile.rows);
  call.define("BLOCKS", tile.blocks);
  call.define("DEPTH_STEP", reads_four ? 4 : 1);
  call.input("x", x, {steps * tile.rows, reads_four ? 4 : 1});
  call.number("depth", depth);
  return call;
}

// A convolution's weights in a kernel's order. `place_all(put)` calls `put(to, from)` for each weight; the
// places that it leaves out feed only sums that are dropped. `layout` tells that order from any other.
template <typename PlaceAll>
TensorId arranged_weights(Builder& builder, const Node& node, const Ints& layout, int64_t count,
                          const PlaceAll& place_all) {
  const Value& weights = builder.graph().input(node, 1);
  const Type storage = builder.storage(node.inputs[1]);
  if (weights.constant) {
    const auto arrange = [&graph = builder.graph(), &node, storage, count, place_all] {
      const Value source = real_weights(graph, node);
      with_context([&] { return describe(node); }, [&] { require_in_range(source, storage); });
      Floats arranged(count);
      const float* given = source.constant->elements<float>().data();
      place_all([&](int64_t to, int64_t from) { arranged[to] = given[from]; });
      release_pages(source.constant->storage());
      return Tensor::from(Type::kFloat32, {count}, std::move(arranged));
    };
    return builder.add_tensor(
        {storage, count, arrange, builder.store().key_of(builder.graph(), node, layout)});
  }
  std::vector<int32_t> order(count);
  place_all([&](int64_t to, int64_t from) { order[to] = static_cast<int32_t>(from); });
  const TensorId sources = builder.add_constant(Tensor::from(Type::kInt32, {count}, std::move(order)));
  const TensorId arranged = builder.add_tensor({storage, count});
  launch_gather(builder, builder.input(node, 1), {1, element_count(weights.shape), 1}, count, sources,
                std::nullopt, Finish(Places::dense(arranged, count)));
  return arranged;
}

// Zeros stand for a missing bias, so that both kinds of layer share a program.
Finish finish_with_bias(Builder& builder, const Node& node, const ConvShape& shape) {
  Finish finish = builder.finish(node);
  const Shape results = {shape.window.output_pixels(), shape.outputs};
  if (node.has_input(bias_input(node))) {
    finish.prepend({"Add", {Own(), builder.operand(node.inputs[bias_input(node)], results)}});
  } else {
    const TensorId zeros =
        builder.add_constant(Tensor::from(Type::kFloat32, {shape.outputs}, Floats(shape.outputs)));
    finish.prepend({"Add", {Own(), Places(zeros, results, {0, 1})}});
  }
  return finish;
}

void add_depthwise(Builder& builder, const Node& node, const ConvShape& shape) {
  constexpr int kRun = 4;
  const Window& window = shape.window;
  const TensorId weights = arranged_weights(builder, node, {shape.groups}, shape.outputs * window.taps(),
                                            [shape](const auto& put) {
                                              for (int64_t c = 0; c < shape.outputs; ++c) {
                                                for (int64_t tap = 0; tap < shape.window.taps(); ++tap)
                                                  put(tap * shape.outputs + c, shape.weight_index(c, 0, tap));
                                              }
                                            });
  const Finish finish = finish_with_bias(builder, node, shape);
  const int lanes = finish.width(shape.outputs, builder.target().lanes);
  const int64_t row_pieces = ceil_div(window.columns.out, kRun);
  const TensorId x = builder.input(node, 0);
  KernelCall call = builder.call({"depthwise"}, lanes);
  call.define("RUN", kRun);
  const int64_t loads =
      window.batch * taps_inside(window.rows) * row_pieces * window.columns.kernel * shape.outputs;
  call.input("x", x, {kRun * loads, lanes});
  call.zeros_of(x);
  call.input("w", weights, {loads, lanes});
  call.window(window);
  call.axis("row_pieces", row_pieces);
  finish.write(call, lanes);
  builder.launch(std::move(call), shape.outputs / lanes, window.batch * window.rows.out * row_pieces).macs =
      count_macs(builder.graph(), node);
}

bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.in == axis.out;
}

void add_conv(Builder& builder, const Node& node) {
  const ConvShape shape = ConvShape::of(builder.graph(), node);
  if (shape.is_depthwise()) return add_depthwise(builder, node, shape);
  const Window& window = shape.window;
  const Tile tile = Tile::choose(builder.target(), window.output_pixels(), shape.group_outputs());
  const int64_t group_panels = ceil_div(shape.group_outputs(), tile.columns());
  const int64_t panel_size = shape.depth() * tile.columns();
  const TensorId weights = arranged_weights(
      builder, node, {shape.groups, tile.columns()}, shape.groups * group_panels * panel_size,
      [=](const auto& put) {
        const int64_t inputs = shape.group_inputs();
        const int64_t taps = shape.window.taps();
        for (int64_t output = 0; output < shape.outputs; ++output) {
          const int64_t column = output % shape.group_outputs();
          const int64_t panel = output / shape.group_outputs() * group_panels + column / tile.columns();
          const int64_t start = panel * panel_size + column % tile.columns();
          for (int64_t c = 0; c < inputs; ++c) {
            for (int64_t tap = 0; tap < taps; ++tap) {
              put(start + (tap * inputs + c) * tile.columns(), (output * inputs + c) * taps + tap);
            }
          }
        }
      });
  const Finish finish = finish_with_bias(builder, node, shape);
  const TensorId x = builder.input(node, 0);
  const int64_t steps =
      shape.groups * group_panels * ceil_div(window.output_pixels(), tile.rows) * shape.depth();
  KernelCall call = tile_call(builder, "conv", tile, x, shape.group_inputs(), steps);
  call.define("POINTWISE", is_pointwise(window.rows) && is_pointwise(window.columns));
  call.define("ALIGNED_WEIGHTS", true);
  call.zeros_of(x);
  call.input("w", weights, {steps * tile.columns(), tile.lanes});
  call.window(window);
  call.axis("group_panels", group_panels);
  call.number("panel_size", panel_size);
  call.number("pixels", window.output_pixels());
  call.number("outputs", shape.outputs);
  call.number("group_outputs", shape.group_outputs());
  finish.write(call, finish.width(shape.group_outputs(), tile.lanes));
  builder.launch(std::move(call), shape.groups * group_panels, ceil_div(window.output_pixels(), tile.rows))
      .macs = count_macs(builder.graph(), node);
}

void add_matmul(Builder& builder, const Node& node) {
  const MatMulShape shape = MatMulShape::of(builder.graph(), node);
  std::vector<int32_t> starts;
  shape.for_each_matrix([&](int64_t a, int64_t b, int64_t) {
    starts.insert(starts.end(), {static_cast<int32_t>(a), static_cast<int32_t>(b)});
  });
  const TensorId places = builder.add_constant(Tensor::from(Type::kInt32, {std::ssize(starts)}, starts));
  const Tile tile = Tile::choose(builder.target(), shape.rows, shape.columns);
  const int64_t matrix_tiles = ceil_div(shape.rows, tile.rows);
  const bool is_aligned = shape.columns % tile.lanes == 0;
  const Finish finish = builder.finish(node);
  const int64_t items = ceil_div(shape.columns, tile.columns()) * element_count(shape.batch) * matrix_tiles;
  KernelCall call =
      tile_call(builder, "matmul", tile, builder.input(node, 0), shape.depth, items * shape.depth);
  call.define("ALIGNED_WEIGHTS", is_aligned);
  call.input("w", builder.input(node, 1),
             {items * shape.depth * tile.columns(), is_aligned ? tile.lanes : 1});
  call.input("places", places, {2 * items});
  call.axis("matrix_tiles", matrix_tiles);
  call.number("rows", shape.rows);
  call.number("columns", shape.columns);
  finish.write(call, finish.width(shape.columns, tile.lanes));
  builder
      .launch(std::move(call), ceil_div(shape.columns, tile.columns()),
              element_count(shape.batch) * matrix_tiles)
      .macs = count_macs(builder.graph(), node);
}

}  // namespace

Rules product_rules() {
  return {{Op::kConv, add_conv}, {Op::kBlockMatMul, add_conv}, {Op::kMatMul, add_matmul}};
}

}  // namespace staffa::opencl
