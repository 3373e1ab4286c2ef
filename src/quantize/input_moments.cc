#include "quantize/input_moments.h"

#include <cmath>

#include "base/arithmetic.h"
#include "quantize/workshop.h"

namespace staffa {
namespace {

Graph with_node_alone(const Graph& graph, const Node& node) {
  return {.values = {{}, {.shape = graph.input(node, 1).shape}},
          .nodes = {{.inputs = {0, 1}, .parameters = node.parameters}}};
}

Window windows_over(Graph alone, const TensorView& input) {
  alone.values[0].shape.assign(input.shape.begin(), input.shape.end());
  return ConvShape::of(alone, alone.nodes[0]).window;
}

// One from the `row`th of `rows` stretches of pixels, at a place that falls into no pattern with the rows of
// the image as `turn` counts up.
void read_window(const Window& geometry, const float* input, int64_t row, int64_t rows, int64_t turn,
                 Floats& window) {
  constexpr double kGoldenRatio = 0.6180339887498949;
  const int64_t first = geometry.output_pixels() * row / rows;
  const int64_t end = geometry.output_pixels() * (row + 1) / rows;
  const auto stretch = static_cast<double>(end - first);
  const int64_t pixel =
      first + static_cast<int64_t>(stretch * std::fmod(static_cast<double>(turn) * kGoldenRatio, 1));
  const int64_t taps = geometry.taps();
  const int64_t line = pixel / geometry.columns.out;
  const int64_t channel_step = geometry.input_index(0, 1, 0, 0);
  window.assign(geometry.channels * taps, 0);
  geometry.for_each_tap(
      line % geometry.rows.out, pixel % geometry.columns.out, [&](int64_t tap, int64_t y, int64_t x) {
        const float* start = input + geometry.input_index(line / geometry.rows.out, 0, y, x);
        for (int64_t c = 0; c < geometry.channels; ++c) window[c * taps + tap] = start[c * channel_step];
      });
}

}  // namespace

std::vector<double> mean_window(const Graph& graph, const Node& node, const TensorView& input) {
  constexpr int64_t kEnoughRows = 2048;
  const Window geometry = windows_over(with_node_alone(graph, node), input);
  const int64_t rows = std::min(geometry.output_pixels(), kEnoughRows);
  std::vector<double> means(geometry.channels * geometry.taps());
  Floats window;
  for (int64_t row = 0; row < rows; ++row) {
    read_window(geometry, floats_of(input).data(), row, rows, row, window);
    std::ranges::transform(means, window, means.begin(), std::plus());
  }
  for (double& mean : means) mean /= static_cast<double>(std::max<int64_t>(rows, 1));
  return means;
}

InputMoments::InputMoments(const Graph& graph, const Node& node, int64_t windows, int64_t samples,
                           bool wants_covariance)
    : alone_(with_node_alone(graph, node)),
      groups_(node.parameters.as<ConvParameters>().groups),
      depth_(element_count(alone_.values[1].shape) / alone_.values[1].shape[0]),
      sums_(groups_ * depth_) {
  constexpr int64_t kLongestBlock = 768;
  constexpr int64_t kShortestBlock = 64;
  constexpr int64_t kRowsForEachColumn = 2;
  constexpr int64_t kEnoughRows = 12288;
  rows_per_sample_ = ceil_div(kEnoughRows, samples);
  const int64_t longest = std::min(kLongestBlock, windows / kRowsForEachColumn);
  if (!wants_covariance || depth_ == 1 || longest < std::min(depth_, kShortestBlock)) return;
  block_size_ = ceil_div(depth_, ceil_div(depth_, longest));
  blocks_ = ceil_div(depth_, block_size_);
  products_.resize(groups_ * blocks_ * block_size_ * block_size_);
}

Session InputMoments::open_products(int threads) {
  Graph graph{.values = std::vector<Value>(3),
              .nodes = {{.op = Op::kTranspose,
                         .inputs = {0},
                         .outputs = {1},
                         .parameters = TransposeParameters{Ints{0, 2, 1}}},
                        {.op = Op::kMatMul, .inputs = {1, 0}, .outputs = {2}}},
              .inputs = {{.name = "rows", .value = 0}},
              .outputs = {{.name = "products", .value = 2}}};
  return {Model({.graph = std::move(graph)}), {.threads = threads}};
}

void InputMoments::add(const TensorView& input, Session& products) {
  const Window geometry = windows_over(alone_, input);
  const int64_t rows = std::min(geometry.output_pixels(), rows_per_sample_);
  Floats matrices(groups_ * blocks_ * rows * block_size_);
  Floats window;
  for (int64_t row = 0; row < rows; ++row, ++rows_) {
    read_window(geometry, floats_of(input).data(), row, rows, rows_, window);
    std::ranges::transform(sums_, window, sums_.begin(), std::plus());
    for (int64_t matrix = 0; matrix < groups_ * blocks_; ++matrix) {
      const int64_t start = matrix % blocks_ * block_size_;
      std::copy_n(&window[matrix / blocks_ * depth_ + start], std::min(block_size_, depth_ - start),
                  &matrices[(matrix * rows + row) * block_size_]);
    }
  }
  if (matrices.empty()) return;
  const Shape sizes = {groups_ * blocks_, rows, block_size_};
  products.bind_input(0, {Type::kFloat32, sizes, reinterpret_cast<std::byte*>(matrices.data()),
                          matrices.size() * sizeof(float)});
  products.run();
  std::ranges::transform(products_, floats_of(products.output(0)), products_.begin(), std::plus());
}

}  // namespace staffa
