// Composite operators that compute positions, and gather or scatter by them. All are ONNX's:
// Range(start, limit, delta), ReverseSequence, TensorScatter, MaxUnpool and Col2Im.
#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/emitter.h"
#include "ops/families.h"
#include "ops/window.h"

namespace staffa {
namespace {

int64_t range_length(Emitter& e) {
  if (is_integer(e.type(e.input(0)))) {
    const int64_t delta = e.size(2);
    require(delta != 0, "its step is 0");
    const int64_t sign = delta > 0 ? 1 : -1;
    const int64_t span = checked_add(checked_mul(e.size(1), sign), checked_mul(e.size(0), -sign));
    return ceil_div(std::max<int64_t>(span, 0), checked_mul(delta, sign));
  }
  const auto real = [&](size_t index) {
    return e.value(e.cast(e.reshape(e.input(index), {}), Type::kFloat64)).constant->elements<double>()[0];
  };
  const double length = std::ceil((real(1) - real(0)) / real(2));
  require(std::isfinite(length), "it cannot count from ", real(0), " to ", real(1), " by ", real(2));
  return std::max<int64_t>(round_to_int(length), 0);
}

Values expand_range(Emitter& e) {
  const ValueId steps = e.cast(e.positions(range_length(e)), e.type(e.input(0)));
  return {e.add(e.mul(steps, e.reshape(e.input(2), {})), e.reshape(e.input(0), {}))};
}

// A list with a number for each index along `axis`, shaped to broadcast over `shape`.
ValueId along(Emitter& e, ValueId list, const Shape& shape, size_t axis) {
  Shape spread(shape.size() - axis, 1);
  spread[0] = shape[axis];
  return e.reshape(e.cast(list, Type::kInt64), spread);
}

Values expand_reverse_sequence(Emitter& e) {
  const Shape shape = e.shape(e.input(0));
  const auto& p = e.parameters<ReverseSequenceParameters>();
  const size_t time = normalize_axis(p.time_axis, shape.size());
  const ValueId lengths = along(e, e.input(1), shape, normalize_axis(p.batch_axis, shape.size()));
  const ValueId steps = e.positions(shape[time], shape.size() - 1 - time);
  const ValueId mirrored = e.sub(e.sub(lengths, e.integer(1)), steps);
  const ValueId sources = e.expand(e.where(e.less(steps, lengths), mirrored, steps), shape);
  return {e.emit(Op::kGatherElements, {e.input(0), sources}, AxisParameters{static_cast<int64_t>(time)})};
}

Values expand_tensor_scatter(Emitter& e) {
  const Shape cache = e.shape(e.input(0));
  const Shape update = e.shape(e.input(1), cache.size());
  const auto& p = e.parameters<TensorScatterParameters>();
  const size_t axis = normalize_axis(p.axis, cache.size());
  ValueId places = e.positions(update[axis], cache.size() - 1 - axis);
  if (e.has_input(2)) places = e.add(places, along(e, e.input(2), update, 0));
  if (p.is_circular) places = e.emit(Op::kMod, {places, e.integer(cache[axis])});
  return {e.emit(Op::kScatterElements, {e.input(0), e.input(1), e.expand(places, update)},
                 ScatterParameters{{p.axis}})};
}

Values expand_max_unpool(Emitter& e) {
  const auto& p = e.parameters<WindowParameters>();
  const Ints& kernel = p.kernel;
  Shape shape = e.shape(e.input(0), kernel.size() + 2);
  const Ints strides = checked_setting("strides", p.strides, kernel.size(), 1);
  const Ints pads = checked_setting("pads", p.pads, 2 * kernel.size(), 0);
  for (size_t d = 0; d < kernel.size(); ++d) {
    shape[d + 2] =
        checked_add(checked_mul(shape[d + 2] - 1, strides[d]) - pads[d] - pads[kernel.size() + d], kernel[d]);
  }
  if (e.has_input(2) && e.sizes(2) != shape) {
    fail(Status::kUnsupported, "its output shape ", e.sizes(2), " is not the ", shape,
         " that its window gives; runtimes disagree on what the indices then mean");
  }
  const ValueId zeros = e.expand(e.number_like(0, e.input(0)), {element_count(shape)});
  return {e.reshape(
      e.emit(Op::kScatterElements, {zeros, e.reshape(e.input(0), {-1}), e.reshape(e.input(1), {-1})}),
      shape)};
}

Values expand_col2im(Emitter& e) {
  const Shape columns = e.shape(e.input(0), 3);
  Shape shape = e.sizes(1);
  const int64_t pixels = element_count(shape);
  shape.insert(shape.begin(), {columns[0], 1});
  const Ints block = e.sizes(2);
  const std::vector<WindowAxis> axes = window_axes(shape, e.parameters<WindowParameters>(), block);
  const int64_t taps = element_count(block);
  int64_t windows = 1;
  for (const WindowAxis& axis : axes) windows = checked_mul(windows, axis.out);
  require(columns[1] % taps == 0 && columns[2] == windows, "its input of shape ", columns, " is not ",
          windows, " blocks of ", block);
  shape[1] = columns[1] / taps;

  // What falls into the padding goes to one spare pixel at the end.
  Ints places(checked_mul(taps, windows));
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    places[i] = window_source(axes, i % windows, i / windows);
    if (places[i] < 0) places[i] = pixels;
  }
  const Shape updates = {shape[0] * shape[1], std::ssize(places)};
  const ValueId zeros = e.expand(e.number_like(0, e.input(0)), {updates[0], pixels + 1});
  const ValueId sums =
      e.emit(Op::kScatterElements, {zeros, e.reshape(e.input(0), updates), e.expand(e.ints(places), updates)},
             ScatterParameters{{1}, Op::kAdd});
  return {e.reshape(e.slice(sums, 1, 0, pixels), shape)};
}

}  // namespace

std::vector<Operator> position_operators() {
  return {{.op = Op::kRange, .expand = expand_range, .data_inputs = 0, .size_inputs = inputs_at(0, 1, 2)},
          {.op = Op::kReverseSequence, .expand = expand_reverse_sequence, .only_selects = true},
          {.op = Op::kTensorScatter, .expand = expand_tensor_scatter, .data_inputs = 2},
          {.op = Op::kMaxUnpool, .expand = expand_max_unpool, .size_inputs = inputs_at(2)},
          {.op = Op::kCol2Im, .expand = expand_col2im, .size_inputs = inputs_at(1, 2)}};
}

}  // namespace staffa
