#include "ops/pool.h"

#include <limits>

namespace staffa {
namespace {

std::vector<TensorInfo> infer_max(const Graph& graph, const Node& node) {
  const Window window = pool_window(graph, node);
  return {{graph.input(node, 0).real_type(), window.output_shape(window.channels)}};
}

std::vector<TensorInfo> infer_average(const Graph& graph, const Node& node) {
  require_float(graph.input(node, 0));
  return infer_max(graph, node);
}

Kernel prepare_max(const Graph& graph, const Node& node) {
  return visit_arithmetic(graph.output(node).type, [&]<typename T>(T) -> Kernel {
    return [window = pool_window(graph, node)](const Operands& operands) {
      const T* input = operands.in<T>(0);
      window.fill_output(operands.out<T>(), window.channels, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
        T largest = std::numeric_limits<T>::lowest();
        window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
          largest = std::max(largest, input[window.input_index(n, c, source_y, source_x)]);
        });
        return largest;
      });
    };
  });
}

Kernel prepare_average(const Graph& graph, const Node& node) {
  return [window = pool_window(graph, node),
          count_padding = node.attributes.flag("count_include_pad")](const Operands& operands) {
    const auto* input = operands.in<float>(0);
    window.fill_output(
        operands.out<float>(), window.channels, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
          double sum = 0;
          window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
            sum += input[window.input_index(n, c, source_y, source_x)];
          });
          return static_cast<float>(sum / static_cast<double>(average_divisor(window, count_padding, y, x)));
        });
  };
}

Kernel prepare_fixed_average(const Graph& graph, const Node& node) {
  return [pool = FixedAveragePool::of(graph, node)](const Operands& operands) {
    const auto* input = operands.in<uint8_t>(0);
    const Window& window = pool.window;
    window.fill_output(operands.out<uint8_t>(), window.channels,
                       [&](int64_t n, int64_t c, int64_t y, int64_t x) {
                         int32_t sum = 0;
                         window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
                           sum += input[window.input_index(n, c, source_y, source_x)] - pool.input_zero_point;
                         });
                         return pool.output(pool.rescale[y * window.columns.out + x](sum));
                       });
  };
}

}  // namespace

Window pool_window(const Graph& graph, const Node& node) {
  const Shape& input = graph.input(node, 0).shape;
  if (!node.attributes.has("kernel_shape")) return Window::global(input, node.attributes);
  return Window::sliding(input, node.attributes, node.attributes.get<Ints>("kernel_shape"));
}

int64_t average_divisor(const Window& window, bool count_padding, int64_t y, int64_t x) {
  return std::max<int64_t>(
      1, window.rows.count_taps(y, count_padding) * window.columns.count_taps(x, count_padding));
}

FixedAveragePool FixedAveragePool::of(const Graph& graph, const Node& node) {
  return {.window = pool_window(graph, node),
          .input_zero_point = encoding_of(graph.input(node, 0)).zero_point(),
          .rescale = lowered_table<Rescale>(node, "rescale"),
          .output = OutputCodes::of(graph, node)};
}

std::vector<Operator> pool_operators() {
  return {{.name = "MaxPool",
           .infer = infer_max,
           .prepare = prepare_max,
           .layout = LayoutRule::kChannelsLast,
           .only_selects = true},
          {.name = "AveragePool",
           .infer = infer_average,
           .prepare = prepare_average,
           .layout = LayoutRule::kChannelsLast},
          {.name = "FixedAveragePool", .prepare = prepare_fixed_average}};
}

}  // namespace staffa
