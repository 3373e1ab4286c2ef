#include "ops/window.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace staffa {
namespace {

constexpr int64_t kMaxSetting = int64_t{1} << 24;

// The input's batch, channels and positions, under a window of one position.
Window split_input(const Shape& input, const Attributes& attributes, size_t least_rank) {
  require(input.size() >= least_rank, "its input needs at least ", least_rank, " dimensions, but has shape ",
          input);
  Window window;
  window.channels_last = attributes.flag("channels_last");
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

void check_setting(std::string_view name, const Ints& values, size_t count, int64_t least) {
  require(values.size() == count, "'", name, "' needs ", count, " values, but is ", values);
  require(std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= kMaxSetting; }),
          "'", name, "' must lie between ", least, " and ", kMaxSetting, ", but is ", values);
}

Ints read_setting(const Attributes& attributes, std::string_view name, size_t count, int64_t least) {
  Ints values = attributes.get<Ints>(name, {});
  if (values.empty()) values.assign(count, least);
  check_setting(name, values, count, least);
  return values;
}

void size_output(WindowAxis& axis, const std::string& auto_pad, bool ceil_mode) {
  const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
  if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
    axis.out = ceil_div(axis.in, axis.stride);
    const int64_t total = std::max<int64_t>(0, (axis.out - 1) * axis.stride - axis.in + reach);
    axis.pad_begin = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    return;
  }
  require(auto_pad == "NOTSET" || auto_pad == "VALID" || auto_pad.empty(), "'auto_pad' is ", quote(auto_pad));
  if (auto_pad == "VALID") axis.pad_begin = axis.pad_end = 0;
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

Window Window::sliding(const Shape& input, const Attributes& attributes, const Shape& kernel) {
  const size_t rank = kernel.size();
  if (rank < 1 || rank > 2) fail(Status::kUnsupported, "windows have 1 or 2 dimensions, not ", rank);
  require(input.size() == rank + 2, "a window of ", kernel, " needs an input of ", rank + 2,
          " dimensions, but it has shape ", input);
  check_setting("kernel_shape", kernel, rank, 1);
  const Ints strides = read_setting(attributes, "strides", rank, 1);
  const Ints dilations = read_setting(attributes, "dilations", rank, 1);
  const Ints pads = read_setting(attributes, "pads", 2 * rank, 0);

  Window window = split_input(input, attributes, 3);
  for (size_t d = 0; d < rank; ++d) {
    WindowAxis& axis = d + 1 == rank ? window.columns : window.rows;
    axis = {.in = axis.in,
            .kernel = kernel[d],
            .stride = strides[d],
            .dilation = dilations[d],
            .pad_begin = pads[d],
            .pad_end = pads[rank + d]};
    size_output(axis, attributes.get<std::string>("auto_pad", "NOTSET"), attributes.flag("ceil_mode"));
    window.output_positions[d + 1] = axis.out;
  }
  return window;
}

Window Window::global(const Shape& input, const Attributes& attributes) {
  Window window = split_input(input, attributes, 3);
  for (WindowAxis* axis : {&window.rows, &window.columns}) {
    require(axis->in > 0, "its input of shape ", input, " has no positions");
    axis->kernel = axis->in;
    axis->out = 1;
  }
  std::fill(window.output_positions.begin() + 1, window.output_positions.end(), 1);
  return window;
}

Window Window::pointwise(const Shape& input, const Attributes& attributes) {
  return split_input(input, attributes, attributes.flag("channels_last") ? 1 : 2);
}

Shape Window::output_shape(int64_t output_channels) const {
  Shape shape = output_positions;
  shape.insert(channels_last ? shape.end() : shape.begin() + 1, output_channels);
  return shape;
}

}  // namespace staffa
