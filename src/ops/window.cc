#include "ops/window.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace staffa {
namespace {

constexpr int64_t kMaxSetting = int64_t{1} << 24;

// The input's batch, channels and positions, under a window of one position.
Window split_input(const Shape& input, const WindowParameters& settings, size_t least_rank) {
  require(input.size() >= least_rank, "its input needs at least ", least_rank, " dimensions, but has shape ",
          input);
  Window window;
  window.channels_last = settings.channels_last;
  const int64_t channel_axis = window.channels_last ? std::ssize(input) - 1 : 1;
  window.channels = input[channel_axis];
  Shape& positions = window.output_positions = input;
  positions.erase(positions.begin() + channel_axis);
  if (!positions.empty()) window.batch = positions[0];
  if (positions.size() > 1) {
    window.rows.in = window.rows.out = element_count(std::span(positions).subspan(1, positions.size() - 2));
    window.columns.in = window.columns.out = positions.back();
  }
  return window;
}

void size_output(WindowAxis& axis, AutoPad auto_pad, bool ceil_mode) {
  const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
  if (auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) {
    axis.out = ceil_div(axis.in, axis.stride);
    const int64_t total = std::max<int64_t>(0, (axis.out - 1) * axis.stride - axis.in + reach);
    axis.pad_begin = auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    return;
  }

  if (auto_pad == AutoPad::kValid) axis.pad_begin = axis.pad_end = 0;
  const int64_t padded = checked_add(axis.in, axis.pad_begin + axis.pad_end);
  const int64_t room = checked_add(padded - reach, ceil_mode ? axis.stride - 1 : 0);
  require(room >= 0, "its window spans ", reach, " positions, but the padded input has only ", padded);
  axis.out = room / axis.stride + 1;
  // Rounding up never adds a window that starts beyond the input.
  if (ceil_mode && (axis.out - 1) * axis.stride >= axis.in + axis.pad_begin) --axis.out;
}

}  // namespace

int64_t WindowAxis::count_taps(int64_t position, bool with_padding) const {
  int64_t count = 0;
  for (int64_t tap = 0; tap < kernel; ++tap) {
    const int64_t at = source(position, tap);
    if (with_padding ? at < in + pad_end : inside(at)) ++count;
  }
  return count;
}

Ints checked_setting(std::string_view label, Ints values, size_t count, int64_t least) {
  if (values.empty()) values.assign(count, least);
  require(values.size() == count, "'", label, "' needs ", count, " values, but is ", values);
  require(std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= kMaxSetting; }),
          "'", label, "' must lie between ", least, " and ", kMaxSetting, ", but is ", values);
  return values;
}

std::vector<WindowAxis> window_axes(const Shape& input, const WindowParameters& settings,
                                    const Shape& kernel) {
  const size_t rank = kernel.size();
  require(rank > 0 && input.size() == rank + 2, "a window of ", kernel, " needs an input of ", rank + 2,
          " dimensions, but it has shape ", input);
  checked_setting("kernel_shape", kernel, rank, 1);
  const Ints strides = checked_setting("strides", settings.strides, rank, 1);
  const Ints dilations = checked_setting("dilations", settings.dilations, rank, 1);
  const Ints pads = checked_setting("pads", settings.pads, 2 * rank, 0);
  std::vector<WindowAxis> axes(rank);
  for (size_t d = 0; d < rank; ++d) {
    axes[d] = {.in = input[d + 2],
               .kernel = kernel[d],
               .stride = strides[d],
               .dilation = dilations[d],
               .pad_begin = pads[d],
               .pad_end = pads[rank + d]};
    size_output(axes[d], settings.auto_pad, settings.rounds_up);
  }
  return axes;
}

int64_t window_source(const std::vector<WindowAxis>& axes, int64_t position, int64_t tap) {
  int64_t place = 0;
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); stride *= axis++->in) {
    const int64_t source = axis->source(position % axis->out, tap % axis->kernel);
    if (!axis->inside(source)) return -1;
    place += source * stride;
    position /= axis->out;
    tap /= axis->kernel;
  }
  return place;
}

WindowParameters window_part(WindowParameters whole, size_t rank, size_t first, size_t count) {
  for (Ints* list : {&whole.kernel, &whole.strides, &whole.dilations, &whole.pads}) {
    const Ints all = std::exchange(*list, {});
    for (size_t i = 0; i < all.size(); ++i) {
      if (i % rank >= first && i % rank < first + count) list->push_back(all[i]);
    }
  }
  return whole;
}

Window Window::sliding(const Shape& input, const WindowParameters& settings, const Shape& kernel) {
  if (kernel.size() > 2) fail(Status::kUnsupported, "windows have 1 to 3 dimensions, not ", kernel.size());
  Window window = split_input(input, settings, 3);
  Shape channels_first = input;
  if (window.channels_last) {
    std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());
  }
  const std::vector<WindowAxis> axes = window_axes(channels_first, settings, kernel);
  if (axes.size() == 2) window.rows = axes[0];
  window.columns = axes.back();
  for (size_t d = 0; d < axes.size(); ++d) window.output_positions[d + 1] = axes[d].out;
  return window;
}

Window Window::global(const Shape& input, const WindowParameters& settings) {
  Window window = split_input(input, settings, 3);
  for (WindowAxis* axis : {&window.rows, &window.columns}) {
    require(axis->in > 0, "its input of shape ", input, " has no positions");
    axis->kernel = axis->in;
    axis->out = 1;
  }
  std::fill(window.output_positions.begin() + 1, window.output_positions.end(), 1);
  return window;
}

Window Window::pointwise(const Shape& input, const WindowParameters& settings) {
  return split_input(input, settings, settings.channels_last ? 1 : 2);
}

Shape Window::output_shape(int64_t output_channels) const {
  Shape shape = output_positions;
  shape.insert(channels_last ? shape.end() : shape.begin() + 1, output_channels);
  return shape;
}

}  // namespace staffa
