// Pad(x, pads, value?, axes?) pads with a value. PadByCopy has the same inputs, and pads with the
// input's own elements. Both become plain copies, so every backend that joins and gathers can pad.
#include <algorithm>

#include "base/arithmetic.h"
#include "ops/emitter.h"
#include "ops/families.h"
#include "ops/movement.h"

namespace staffa {
namespace {

// Crops by the negative amounts, then calls `grow(x, axis, before, after)` for the positive ones.
template <typename Grow>
ValueId pad_each_axis(Emitter& e, const Grow& grow) {
  ValueId x = e.input(0);
  const Ints pads = e.sizes(1);
  const Ints axes = e.has_input(3) ? e.sizes(3) : first_integers(e.rank(x));
  require(pads.size() == 2 * axes.size(), "its pads are ", pads, ", but it needs two for each of ",
          axes.size(), " axes");
  mark_axes(axes, e.rank(x));
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<int64_t>(normalize_axis(axes[i], e.rank(x)));
    const int64_t before = pads[i];
    const int64_t after = pads[axes.size() + i];
    const int64_t size = e.shape(x)[axis];
    const int64_t end = size + std::min<int64_t>(after, 0);
    require(end >= 0 && before >= -end, "the pads ", pads, " crop more than the ", size, " of axis ", axis);
    if (before < 0 || after < 0) x = e.slice(x, axis, std::max<int64_t>(-before, 0), end);
    if (before > 0 || after > 0) x = grow(x, axis, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0));
  }
  return x;
}

// The value to pad with, as a code when the result is to be fixed point.
ValueId fill_value(Emitter& e, const std::optional<Encoding>& encoding) {
  const bool is_given = e.has_input(2) && element_count(e.shape(e.input(2))) > 0;
  const ValueId fill = is_given ? e.reshape(e.input(2), {}) : e.number_like(0, e.input(0));
  const std::optional<Tensor> given =
      is_given ? e.graph().real_constant(e.node(), 2) : e.value(fill).constant;
  if (!encoding || !given) return fill;
  return e.constant(quantize(Tensor::from(Type::kFloat32, {}, given->converted<float>()), *encoding),
                    encoding);
}

Values expand_pad(Emitter& e) {
  const std::optional<Encoding> input = e.value(e.input(0)).encoding;
  std::optional<Encoding> encoding = e.graph().output(e.node()).encoding;
  // Every encoding holds zero exactly.
  if (!encoding && !e.has_input(2)) encoding = input;
  if (!input || (encoding && !encoding->suits_activations())) encoding.reset();
  const ValueId fill = fill_value(e, encoding);
  return {pad_each_axis(e, [&](ValueId x, int64_t axis, int64_t before, int64_t after) {
    Values parts = {x};
    Shape border = e.shape(x);
    border[axis] = before;
    if (before > 0) parts.insert(parts.begin(), e.expand(fill, border));
    border[axis] = after;
    if (after > 0) parts.push_back(e.expand(fill, border));
    return e.like_output(e.concat(parts, axis));
  })};
}

int64_t wrapped(int64_t at, int64_t period) { return (at % period + period) % period; }

Values expand_pad_by_copy(Emitter& e) {
  using enum PadByCopyParameters::Mode;
  const auto mode = e.parameters<PadByCopyParameters>().mode;
  return {pad_each_axis(e, [&](ValueId x, int64_t axis, int64_t before, int64_t after) {
    const int64_t size = e.shape(x)[axis];
    require(size > 0, "axis ", axis, " is empty, so there is nothing to copy");
    const auto gathered = [&](int64_t first, int64_t count) {
      Ints sources(count);
      for (int64_t at = first; at < first + count; ++at) {
        int64_t& source = sources[at - first] = std::clamp<int64_t>(at, 0, size - 1);
        if (mode == kWrap) source = wrapped(at, size);
        if (mode == kReflect && size > 1) source = size - 1 - std::abs(size - 1 - wrapped(at, 2 * size - 2));
      }
      return e.gather(x, e.ints(sources), axis);
    };
    // A gather copies one slice at a time. Where those are single elements, it does only the borders.
    const int64_t whole = checked_add(checked_add(before, after), size);
    if (AxisSplit::around(e.shape(x), axis).inner > 1 || size < whole / 2) return gathered(-before, whole);
    Values parts = {x};
    if (before > 0) parts.insert(parts.begin(), gathered(-before, before));
    if (after > 0) parts.push_back(gathered(size, after));
    return e.concat(parts, axis);
  })};
}

// ONNX's CenterCropPad(x, sizes).
Values expand_center(Emitter& e) {
  ValueId x = e.input(0);
  const Ints sizes = e.sizes(1);
  const Ints axes = e.parameters<CenterCropPadParameters>().axes.value_or(first_integers(e.rank(x)));
  require(
      sizes.size() == axes.size() && std::ranges::count_if(sizes, [](int64_t size) { return size < 0; }) == 0,
      "it has the sizes ", sizes, " for the axes ", axes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - e.shape(x)[normalize_axis(axes[i], e.rank(x))];
    x = e.pad(x, axes[i], growth / 2, growth - growth / 2);
  }
  return {x};
}

}  // namespace

std::vector<Operator> pad_operators() {
  return {{.op = Op::kPad, .expand = expand_pad, .size_inputs = inputs_at(1, 3)},
          {.op = Op::kPadByCopy,
           .expand = expand_pad_by_copy,
           .size_inputs = inputs_at(1, 3),
           .only_selects = true},
          {.op = Op::kCenterCropPad, .expand = expand_center, .size_inputs = inputs_at(1)}};
}

}  // namespace staffa
