#include "backends/opencl/winograd.h"

#include <algorithm>

#include "backends/opencl/storage.h"
#include "backends/opencl/tiles.h"

namespace staffa::opencl {

// Lavin and Gray's F(step x step, 3x3).
struct WinogradForm {
  int64_t side() const { return step + 2; }
  int64_t positions() const { return side() * side(); }
  int64_t tiles(const Window& window) const {
    return window.batch * ceil_div(window.rows.out, step) * ceil_div(window.columns.out, step);
  }

  int64_t step;
  // With fewer, moving the transformed tensors through memory would cost what the products save.
  int64_t least_channels;
  // The rows of the first two have `side` entries.
  std::vector<int> of_input;
  std::vector<int> of_products;
  std::vector<std::array<double, 3>> of_weights;
};

namespace {

// clang-format off
// It is as accurate as the direct sum.
const WinogradForm& small_tiles() {
  static const WinogradForm kForm = {
      2, 128,
      {1,  0, -1,  0,
       0,  1,  1,  0,
       0, -1,  1,  0,
       0,  1,  0, -1},
      {1,  1,  1,  0,
       0,  1, -1, -1},
      {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  return kForm;
}

// It loses a few bits of float32, which is far less than rounding the weights to halves would.
const WinogradForm& large_tiles() {
  static const WinogradForm kForm = {
      4, 64,
      {4,  0, -5,  0, 1, 0,
       0, -4, -4,  1, 1, 0,
       0,  4, -4, -1, 1, 0,
       0, -2, -1,  2, 1, 0,
       0,  2, -1, -2, 1, 0,
       0,  4,  0, -5, 0, 1},
      {1,  1,  1,  1,  1, 0,
       0,  1, -1,  2, -2, 0,
       0,  1,  1,  4,  4, 0,
       0,  1, -1,  8, -8, 1},
      {{1. / 4, 0, 0}, {-1. / 6, -1. / 6, -1. / 6}, {-1. / 6, 1. / 6, -1. / 6},
       {1. / 24, 1. / 12, 1. / 6}, {1. / 24, -1. / 12, 1. / 6}, {0, 0, 1}}};
  return kForm;
}
// clang-format on

// They are a pointwise convolution over the tiles, with a group for each position.
ConvShape products_of(const ConvShape& shape, const WinogradForm& form) {
  return {Window::pointwise({form.tiles(shape.window), form.positions() * shape.window.channels},
                            {.channels_last = true}),
          form.positions() * shape.outputs, form.positions()};
}

Tensor transformed_weights(const Tensor& weights, const WinogradForm& form, const Panels& panels) {
  const int64_t outputs = panels.shape.group_outputs();
  const int64_t inputs = panels.shape.group_inputs();
  Ints starts(panels.shape.outputs);
  for (int64_t i = 0; i < std::ssize(starts); ++i) starts[i] = panels.place_of(i);
  const auto mix = [](const std::array<double, 3>& factors, const auto* three, int stride) {
    return factors[0] * three[0] + factors[1] * three[stride] + factors[2] * three[2 * stride];
  };
  Floats arranged(panels.size());
  const float* given = weights.elements<float>().data();
  for (int64_t c = 0; c < inputs; ++c) {
    for (int64_t output = 0; output < outputs; ++output) {
      const float* taps = given + (output * inputs + c) * 9;
      int64_t position = 0;
      for (const auto& down : form.of_weights) {
        const std::array row = {mix(down, taps, 3), mix(down, taps + 1, 3), mix(down, taps + 2, 3)};
        for (const auto& across : form.of_weights) {
          arranged[starts[position++ * outputs + output] + c * panels.row_stride] =
              static_cast<float>(mix(across, row.data(), 1));
        }
      }
    }
  }
  release_pages(weights.storage());
  return Tensor::from(Type::kFloat32, {panels.size()}, std::move(arranged));
}

// `window` has the channels of `x`.
void launch_transform(Builder& builder, const WinogradForm& form, bool of_input, const Window& window,
                      TensorId x, const Finish& finish) {
  const std::vector<int>& matrix = of_input ? form.of_input : form.of_products;
  const int64_t lines = std::ssize(matrix) / form.side();
  const int64_t across = ceil_div(window.columns.out, form.step);
  const int64_t down = ceil_div(window.rows.out, form.step);
  int64_t rows_read = 0;
  for (int64_t line = 0; line < (of_input ? down * lines : window.rows.out); ++line) {
    rows_read += form.side() -
                 std::ranges::count(std::span(matrix).subspan(line % lines * form.side(), form.side()), 0);
  }
  const int lanes = finish.width(window.channels, builder.target().lanes);
  const Reads reads = {window.batch * across * rows_read * form.side() * window.channels, lanes};

  std::string entries;
  for (const int entry : matrix) entries += concat(entry, ", ");
  KernelCall call = builder.call({"pixels", "winograd"}, lanes, true);
  call.name_method(form.step == 2 ? "winograd2" : "winograd4");
  call.define("OF_INPUT", of_input);
  call.define("STEP", form.step);
  call.define("SIDE", form.side());
  call.define("MATRIX", entries);
  if (of_input) {
    add_window_input(builder, call, x, window, reads);
  } else {
    call.mark_as_product();
    call.input("x", x, reads);
  }
  call.window(window);
  call.axis("tiles_across", across);
  call.axis("tiles_down", down);
  finish.write(call, lanes);
  builder.launch(std::move(call), window.channels / lanes, form.tiles(window) * lines);
}

}  // namespace

const WinogradForm* choose_winograd(const Builder& builder, const Node& node, const ConvShape& shape) {
  // With fewer, reading the larger weights would cost what the products save.
  constexpr int64_t kLeastTiles = 32;
  constexpr int64_t kLargestTensor = int64_t{1} << 24;
  const Window& window = shape.window;
  const Value& weights = builder.graph().input(node, 1);
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!suits(window.rows) || !suits(window.columns) || shape.groups != 1 || !weights.constant ||
      weights.holds_codes() || window.channels % 4 != 0 || shape.outputs % 4 != 0)
    return nullptr;
  const WinogradForm& form =
      builder.storage(node.inputs[1]) == Type::kFloat16 ? large_tiles() : small_tiles();
  const auto [fewer, more] = std::minmax(window.channels, shape.outputs);
  const int64_t tiles = form.tiles(window);
  // Tiles that reach far beyond a narrow image save nothing.
  const bool saves = 3 * tiles * form.positions() <= 2 * window.output_pixels() * window.taps();
  const bool fits = form.positions() * more * std::max(tiles, fewer) <= kLargestTensor;
  return saves && fits && tiles >= kLeastTiles && fewer >= form.least_channels ? &form : nullptr;
}

void launch_winograd(Builder& builder, const Node& node, const ConvShape& shape, const WinogradForm& form,
                     const Finish& finish) {
  const Panels panels(builder.target(), products_of(shape, form));
  const auto transform = [&weights = builder.graph().input(node, 1), &node, &form, panels,
                          storage = builder.storage(node.inputs[1])] {
    with_context([&] { return describe(node); }, [&] { require_in_range(weights, storage); });
    return transformed_weights(*weights.constant, form, panels);
  };
  Ints layout = panels.layout();
  layout.push_back(form.step);
  const TensorId weights =
      builder.add_tensor({Type::kFloat32, panels.size(), transform,
                          builder.store().key_of(builder.graph(), node, layout), panels.sides});
  const auto add_squares = [&](int64_t channels) {
    const int64_t count = form.tiles(shape.window) * form.positions() * channels;
    return Places::dense(builder.add_tensor({Type::kFloat32, count}), count);
  };
  const Places inputs = add_squares(shape.window.channels);
  const Places products = add_squares(shape.outputs);
  Window results = shape.window;
  results.channels = shape.outputs;
  launch_transform(builder, form, true, shape.window, builder.input(node, 0), Finish(inputs));
  launch_conv(builder, panels, inputs.tensor, {weights}, Finish(products), true);
  launch_transform(builder, form, false, results, products.tensor, finish);
}

}  // namespace staffa::opencl
