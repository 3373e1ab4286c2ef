#include "backends/hexagon/matrix/layer_weights.h"

namespace staffa::hexagon {
namespace {

std::vector<int32_t> steps_of(const LayerWeights& weights, int64_t output) {
  std::vector<int32_t> steps(weights.inputs * weights.taps);
  weights.read(output, steps);
  return steps;
}

// The pixel that a tap reads for one pixel of a folded output, counted from the first folded pixel of the
// window.
int64_t pixel_under(const WindowAxis& columns, int64_t input_fold, int64_t output_pixel, int64_t tap) {
  return columns.source(output_pixel, tap) + round_up(columns.pad_begin, input_fold);
}

}  // namespace

Window folded_window(Window window, int64_t input_fold, int64_t output_fold) {
  if (input_fold * output_fold == 1) return window;
  const WindowAxis columns = window.columns;
  window.channels *= input_fold;
  window.columns = {
      .in = columns.in / input_fold,
      .out = columns.out / output_fold,
      .kernel = pixel_under(columns, input_fold, output_fold - 1, columns.kernel - 1) / input_fold + 1,
      .stride = columns.stride * output_fold / input_fold,
      .pad_begin = ceil_div(columns.pad_begin, input_fold)};
  return window;
}

LayerWeights LayerWeights::folded(const Window& window, int64_t input_fold, int64_t output_fold) const {
  const int64_t rows = window.rows.kernel;
  const int64_t width = folded_window(window, input_fold, output_fold).columns.kernel;
  const auto read_folded = [=, given = *this](int64_t output, std::span<int32_t> steps) {
    const std::vector<int32_t> own = steps_of(given, output % given.outputs);
    const int64_t first_input = output % given.outputs / given.group_outputs() * given.inputs;
    std::ranges::fill(steps, 0);
    for (int64_t i = 0; i < std::ssize(own); ++i) {
      const int64_t pixel =
          pixel_under(window.columns, input_fold, output / given.outputs, i % window.columns.kernel);
      const int64_t input = pixel % input_fold * window.channels + first_input + i / given.taps;
      steps[(input * rows + i % given.taps / window.columns.kernel) * width + pixel / input_fold] = own[i];
    }
  };
  return {outputs * output_fold, 1, window.channels * input_fold, rows * width, digits, read_folded};
}

LayerWeights LayerWeights::with_joined_columns(int64_t columns) const {
  const auto read_joined = [columns, given = *this](int64_t output, std::span<int32_t> steps) {
    const std::vector<int32_t> own = steps_of(given, output);
    for (int64_t i = 0; i < std::ssize(own); ++i)
      steps[i % columns * (std::ssize(own) / columns) + i / columns] = own[i];
  };
  return {outputs, groups, inputs * columns, taps / columns, digits, read_joined};
}

LayerWeights LayerWeights::with_digits_as_taps() const {
  const auto read_digits = [given = *this](int64_t output, std::span<int32_t> steps) {
    const std::vector<int32_t> own = steps_of(given, output);
    for (size_t i = 0; i < steps.size(); ++i) steps[i] = digit_of(own[i / 2], i % 2 == 0 ? 1 : 0, 2);
  };
  return {outputs, groups, inputs, 2 * taps, 1, read_digits};
}

}  // namespace staffa::hexagon
