// Chooses how the DSP makes a strided copy.
#include <algorithm>
#include <bit>

#include "backends/hexagon/estimates.h"
#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "base/strided.h"

namespace staffa::hexagon {
namespace {

using Axis = StridedWalk<2>::Axis;

// These two estimate packets, from the kernels' loops.
int64_t cost_of_runs(int64_t run, int64_t count, int64_t from_stride, int64_t to_stride) {
  constexpr int64_t kCall = 25;
  const int64_t stride = std::max(from_stride, to_stride);
  if (from_stride == run && to_stride == run) return kCall + 2 * ceil_div(run * count, kVector);
  if (run % kVector == 0) return kCall + count * run / kVector * 3 / 2;
  if (stride <= (run < 4 ? kVector / 2 : kVector / 4)) return kCall + 12 * ceil_div(count, kVector / stride);
  if (run < 4) return kCall + 3 * run * count;
  return kCall + count * (to_stride == run ? 2 : 6) * ceil_div(run, kVector);
}

int64_t cost_of_tiles(const Axis& columns, const Axis& rows, int64_t run) {
  const int64_t lanes = kVector / run;
  if (columns.size == 3 && rows.strides[0] == 3 * run && rows.size >= lanes)
    return 20 * ceil_div(rows.size, lanes);
  const int64_t vectors =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min({columns.size, rows.size, lanes}))));
  const bool deals = columns.size < rows.size;
  const int64_t tile_rows = deals ? lanes : vectors;
  const int64_t tile_columns = deals ? vectors : lanes;
  const int64_t height = std::min(tile_rows, rows.size);
  const int64_t width = std::min(tile_columns, columns.size);
  const int64_t passes = ceil_div(std::countr_zero(static_cast<uint64_t>(vectors)), 2);
  const int64_t drain =
      height == lanes ? 2 * width : cost_of_runs(height * run, width, tile_rows * run, columns.strides[1]);
  const int64_t tile = 60 + cost_of_runs(width * run, height, rows.strides[0], tile_columns * run) +
                       (vectors + 20) * passes + drain;
  return tile * ceil_div(rows.size, tile_rows) * ceil_div(columns.size, tile_columns);
}

// The axes of a copy, with those that are cheapest to work along at the end.
struct OrderedCopy {
  OrderedCopy(const Shape& from_strides, const Shape& to_strides, const Shape& shape) {
    const StridedWalk<2> walk(shape, {from_strides, to_strides});
    axes.assign(walk.axes().begin(), walk.axes().end());
    if (axes.back().strides == StridedWalk<2>::Offsets{1, 1} || axes.back().size == 1) {
      run = axes.back().size;
      axes.pop_back();
    }
    each_run = static_cast<double>(cost_of_runs(run, 1, run, run));
    if (!axes.empty()) order_axes();
  }

  void order_axes() {
    const auto per_run = [&](const Axis& axis) {
      return static_cast<double>(cost_of_runs(run, axis.size, axis.strides[0], axis.strides[1])) /
             static_cast<double>(axis.size);
    };
    const auto move_to_end = [&](auto axis) { std::rotate(axis, axis + 1, axes.end()); };
    move_to_end(std::ranges::min_element(axes, {}, per_run));
    each_run = per_run(axes.back());
    const auto dense_in = [&](size_t tensor) {
      return std::ranges::find(axes, run, [=](const Axis& axis) { return axis.strides[tensor]; });
    };
    if (run > 2 || dense_in(0) == axes.end() || dense_in(1) == axes.end() || dense_in(0) == dense_in(1))
      return;
    const double in_tiles = static_cast<double>(cost_of_tiles(*dense_in(0), *dense_in(1), run)) /
                            static_cast<double>(dense_in(0)->size * dense_in(1)->size);
    transposes = in_tiles < each_run;
    if (!transposes) return;
    each_run = in_tiles;
    move_to_end(dense_in(0));
    move_to_end(dense_in(1));
  }

  std::vector<Axis> axes;
  int64_t run = 1;
  bool transposes = false;  // The last two axes are copied in tiles.
  double each_run;          // In packets.
};

// Sends the axes that a command has no room for as separate commands.
void emit_copies(ProgramBuilder& builder, dsp::Copy copy, std::span<const Axis> axes) {
  if (axes.size() > dsp::Copy::kAxes) {
    for (int64_t i = 0; i < axes[0].size; ++i) {
      emit_copies(builder, copy, axes.subspan(1));
      copy.input = copy.input + narrow(axes[0].strides[0]);
      copy.output = copy.output + narrow(axes[0].strides[1]);
    }
    return;
  }
  std::ranges::fill(copy.axes, dsp::Copy::Axis{.size = 1});
  std::ranges::transform(axes, std::end(copy.axes) - axes.size(), [](const Axis& axis) {
    return dsp::Copy::Axis{narrow(axis.size), narrow(axis.strides[0]), narrow(axis.strides[1])};
  });
  builder.emit(copy);
}

}  // namespace

void ProgramBuilder::emit_copy(dsp::Ref from, const Shape& from_strides, dsp::Ref to, const Shape& to_strides,
                               const Shape& shape) {
  if (element_count(shape) == 0) return;
  const OrderedCopy ordered(from_strides, to_strides, shape);
  emit_copies(*this,
              {.input = from, .output = to, .run = narrow(ordered.run), .transposes = ordered.transposes},
              ordered.axes);
}

double copy_packets(const Shape& from_strides, const Shape& to_strides, const Shape& shape) {
  const OrderedCopy ordered(from_strides, to_strides, shape);
  return 2 * kCommandPackets +
         ordered.each_run * static_cast<double>(element_count(shape)) / static_cast<double>(ordered.run);
}

void ProgramBuilder::emit_planes(dsp::Ref from, dsp::Ref to, int64_t count) {
  emit(dsp::Planes{from, to, narrow(count)});
}

void ProgramBuilder::copy_codes(Type type, dsp::Ref from, Shape from_strides, dsp::Ref to, Shape to_strides,
                                Shape shape) {
  const int64_t size = size_of(type);
  for (Shape* strides : {&from_strides, &to_strides}) {
    for (int64_t& stride : *strides) stride *= size;
    strides->push_back(1);
  }
  shape.push_back(size);
  emit_copy(from, from_strides, to, to_strides, shape);
}

}  // namespace staffa::hexagon
