// Chooses how the DSP makes a strided copy.
#include <algorithm>
#include <bit>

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
  if (stride <= (run < 4 ? kVector / 2 : kVector / 4)) return kCall + 12 * ceil_div(count, kVector / stride);
  if (run < 4) return kCall + 3 * run * count;
  return kCall + count * (to_stride == run ? 2 : 6) * ceil_div(run, kVector);
}

int64_t cost_of_tiles(const Axis& columns, const Axis& rows) {
  const int64_t vectors = static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::min({columns.size, rows.size, kVector}))));
  const bool deals = columns.size < rows.size;
  const int64_t tile_rows = deals ? kVector : vectors;
  const int64_t tile_columns = deals ? vectors : kVector;
  const int64_t height = std::min(tile_rows, rows.size);
  const int64_t width = std::min(tile_columns, columns.size);
  const int64_t tile = 150 + cost_of_runs(width, height, rows.strides[0], tile_columns) +
                       (vectors + 10) * std::countr_zero(static_cast<uint64_t>(vectors)) +
                       cost_of_runs(height, width, tile_rows, columns.strides[1]);
  return tile * ceil_div(rows.size, tile_rows) * ceil_div(columns.size, tile_columns);
}

// Moves the axes that are cheapest to work along to the end. True when those are to be transposed in tiles.
bool order_axes(std::vector<Axis>& axes, int64_t run) {
  const auto per_run = [&](const Axis& axis) {
    return static_cast<double>(cost_of_runs(run, axis.size, axis.strides[0], axis.strides[1])) /
           static_cast<double>(axis.size);
  };
  const auto move_to_end = [&](auto axis) { std::rotate(axis, axis + 1, axes.end()); };
  if (axes.empty()) return false;
  move_to_end(std::ranges::min_element(axes, {}, per_run));
  const auto dense_in = [&](size_t tensor) {
    return std::ranges::find(axes, 1, [=](const Axis& axis) { return axis.strides[tensor]; });
  };
  if (run > 1 || dense_in(0) == axes.end() || dense_in(1) == axes.end() || dense_in(0) == dense_in(1) ||
      static_cast<double>(cost_of_tiles(*dense_in(0), *dense_in(1))) >=
          per_run(axes.back()) * static_cast<double>(dense_in(0)->size * dense_in(1)->size)) {
    return false;
  }
  move_to_end(dense_in(0));
  move_to_end(dense_in(1));
  return true;
}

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
  const StridedWalk<2> walk(shape, {from_strides, to_strides});
  std::vector<Axis> axes(walk.axes().begin(), walk.axes().end());
  dsp::Copy copy{.input = from, .output = to, .run = 1};
  if (axes.back().strides == StridedWalk<2>::Offsets{1, 1} || axes.back().size == 1) {
    copy.run = narrow(axes.back().size);
    axes.pop_back();
  }
  copy.transposes = order_axes(axes, copy.run);
  emit_copies(*this, copy, axes);
}

void ProgramBuilder::emit_planes(dsp::Ref from, dsp::Ref to, int64_t count, bool joins) {
  emit(dsp::Planes{from, to, narrow(count), joins});
}

void ProgramBuilder::copy_codes(Type type, dsp::Ref from, Shape from_strides, dsp::Ref to, Shape to_strides,
                                Shape shape) {
  const int64_t count = element_count(shape);
  if (size_of(type) == 1 || count == 0) return emit_copy(from, from_strides, to, to_strides, shape);
  const StridedWalk<2> walk(shape, {from_strides, to_strides});
  std::vector<Axis> axes(walk.axes().begin(), walk.axes().end());
  int64_t extent = 1;
  for (const Axis& axis : axes) extent += (axis.size - 1) * axis.strides[0];
  const int64_t size = size_of(type);
  const auto add_axis = [&](size_t place, int64_t from_stride, int64_t to_stride) {
    const auto at = static_cast<int64_t>(place);
    shape.insert(shape.begin() + at, size);
    from_strides.insert(from_strides.begin() + at, from_stride);
    to_strides.insert(to_strides.begin() + at, to_stride);
  };
  // Only single bytes transpose in tiles, so such a copy goes through planes.
  if (size == 2 && axes.back().strides != StridedWalk<2>::Offsets{1, 1} && extent <= 8 * count &&
      order_axes(axes, 1)) {
    const dsp::Ref before = scratch(2 * extent);
    const dsp::Ref after = scratch(2 * count);
    emit_planes(from, before, extent, false);
    add_axis(0, extent, count);
    emit_copy(before, from_strides, after, to_strides, shape);
    return emit_planes(after, to, count, true);
  }
  for (int64_t& stride : from_strides) stride *= size;
  for (int64_t& stride : to_strides) stride *= size;
  add_axis(shape.size(), 1, 1);
  emit_copy(from, from_strides, to, to_strides, shape);
}

}  // namespace staffa::hexagon
