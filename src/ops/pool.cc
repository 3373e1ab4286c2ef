#include "ops/pool.h"

#include <algorithm>

#include "base/arithmetic.h"

#include "ops/emitter.h"
#include "ops/families.h"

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
        T largest = least_value<T>();
        window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
          largest = std::max(largest, input[window.input_index(n, c, source_y, source_x)]);
        });
        return largest;
      });
    };
  });
}

Kernel prepare_average(const Graph& graph, const Node& node) {
  return [window = pool_window(graph, node), divisor = divisor_of(node)](const Operands& operands) {
    const auto* input = operands.in<float>(0);
    window.fill_output(
        operands.out<float>(), window.channels, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
          double sum = 0;
          window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
            sum += input[window.input_index(n, c, source_y, source_x)];
          });
          return static_cast<float>(sum / static_cast<double>(average_divisor(window, divisor, y, x)));
        });
  };
}

Kernel prepare_fixed_average(const Graph& graph, const Node& node) {
  return [pool = FixedAveragePool::of(graph, node),
          widths = CodeWidths(graph, node)](const Operands& operands) {
    const CodesIn input = widths.in(operands);
    const Window& window = pool.window;
    window.fill_output(
        widths.out(operands), window.channels, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
          int32_t sum = 0;
          window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
            sum += (input[window.input_index(n, c, source_y, source_x)] - pool.input_zero_point) >> pool.drop;
          });
          return pool.output.code(pool.rescale[y * window.columns.out + x](sum));
        });
  };
}

// Both pools are separable: first over each slice, then across the slices.
Values expand_volume(Emitter& e) {
  const auto& p = e.parameters<PoolParameters>();
  if (p.kernel.size() != 3) return {};
  const Shape input = e.shape(e.input(0), 5);
  const std::vector<WindowAxis> axes = window_axes(input, p, p.kernel);
  const auto pool = [&](ValueId x, size_t first, size_t count) {
    return e.emit(e.node().op, {x},
                  PoolParameters{window_part(p, 3, first, count), p.counts_padding, p.only_sums});
  };
  const ValueId slices = e.reshape(e.input(0), {input[0], input[1] * input[2], input[3], input[4]});
  const ValueId pooled = pool(slices, 1, 2);
  const int64_t plane = axes[1].out * axes[2].out;
  const ValueId columns = e.move_axis(e.reshape(pooled, {input[0] * input[1], input[2], plane}), 1, 2);
  const ValueId result = e.move_axis(pool(columns, 0, 1), 1, 2);
  return {e.reshape(result, {input[0], input[1], axes[0].out, axes[1].out, axes[2].out})};
}

std::vector<WindowAxis> pool_axes(const Graph& graph, const Node& node) {
  const auto& p = node.parameters.as<PoolParameters>();
  return window_axes(graph.input(node, 0).shape, p, p.kernel);
}

std::vector<TensorInfo> infer_indices(const Graph& graph, const Node& node) {
  require_type(graph.input(node, 0), Type::kFloat64);
  Shape shape = graph.input(node, 0).shape;
  const std::vector<WindowAxis> axes = pool_axes(graph, node);
  std::ranges::transform(axes, shape.begin() + 2, &WindowAxis::out);
  return {{Type::kInt64, shape}};
}

int64_t with_first_axis_fastest(const std::vector<WindowAxis>& axes, int64_t place) {
  int64_t turned = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); place /= axis++->in) {
    turned = turned * axis->in + place % axis->in;
  }
  return turned;
}

Kernel prepare_indices(const Graph& graph, const Node& node) {
  return [axes = pool_axes(graph, node), taps = element_count(node.parameters.as<PoolParameters>().kernel),
          plane_size = AxisSplit::around(graph.input(node, 0).shape, 1).inner,
          to = AxisSplit::around(graph.output(node).shape, 1),
          is_column_major = node.parameters.as<PoolParameters>().is_column_major](const Operands& operands) {
    for (int64_t i = 0; i < to.lines() * to.length; ++i) {
      const int64_t start = i / to.inner * plane_size;
      const double* plane = operands.in<double>(0) + start;
      int64_t best = -1;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t place = window_source(axes, i % to.inner, tap);
        if (place >= 0 && (best < 0 || plane[place] > plane[best])) best = place;
      }
      operands.out<int64_t>()[i] =
          best < 0 ? -1 : start + (is_column_major ? with_first_axis_fastest(axes, best) : best);
    }
  };
}

}  // namespace

Window pool_window(const Graph& graph, const Node& node) {
  const Shape& input = graph.input(node, 0).shape;
  const auto& p = node.parameters.as<PoolParameters>();
  return p.kernel.empty() ? Window::global(input, p) : Window::sliding(input, p, p.kernel);
}

Divisor divisor_of(const Node& node) {
  const auto& p = node.parameters.as<PoolParameters>();
  if (p.only_sums) return Divisor::kOne;
  return p.counts_padding ? Divisor::kTapsWithPadding : Divisor::kTapsInside;
}

int64_t average_divisor(const Window& window, Divisor divisor, int64_t y, int64_t x) {
  if (divisor == Divisor::kOne) return 1;
  const bool count_padding = divisor == Divisor::kTapsWithPadding;
  return std::max<int64_t>(
      1, window.rows.count_taps(y, count_padding) * window.columns.count_taps(x, count_padding));
}

FixedAveragePool FixedAveragePool::of(const Graph& graph, const Node& node) {
  return {.window = pool_window(graph, node),
          .input_zero_point = encoding_of(graph.input(node, 0)).zero_point(),
          .rescale = node.parameters.as<FixedPoolParameters>().rescale,
          .output = OutputCodes::of(graph, node),
          .drop = node.parameters.as<FixedPoolParameters>().drop};
}

std::vector<Operator> pool_operators() {
  return {{.op = Op::kMaxPool,
           .infer = infer_max,
           .prepare = prepare_max,
           .expand = expand_volume,
           .layout = LayoutRule::kChannelsLast,
           .only_selects = true},
          {.op = Op::kAveragePool,
           .infer = infer_average,
           .prepare = prepare_average,
           .expand = expand_volume,
           .layout = LayoutRule::kChannelsLast},
          {.op = Op::kMaxPoolIndices, .infer = infer_indices, .prepare = prepare_indices},
          {.op = Op::kFixedAveragePool, .prepare = prepare_fixed_average}};
}

}  // namespace staffa
