// Windows that keep channels apart: depthwise convolution and the pools. The inner loops run over a pixel's
// channels, and the compiler vectorises them.
#include "backends/cpu/conv_arithmetic.h"
#include "base/arithmetic.h"
#include "ops/pool.h"

namespace staffa::cpu {
namespace {

// Each channel's Sum begins at `start`, and becomes `add(sum, element, tap * channels + channel)` for each
// tap. `finish(sums, y, x, output)` writes a pixel.
template <typename Element, typename Sum, typename Add, typename Finish>
HostKernel reduce_windows(const Window& window, Workers& workers, Sum start, Add add, Finish finish) {
  workers.reserve_scratch(window.channels * int64_t{sizeof(Sum)});
  return {[=, &workers](const Operands& operands) {
    workers.run(window.batch * window.rows.out, [&](int64_t row, std::byte* scratch) {
      const int64_t channels = window.channels;
      const int64_t y = row % window.rows.out;
      Sum* __restrict sums = reinterpret_cast<Sum*>(scratch);
      for (int64_t x = 0; x < window.columns.out; ++x) {
        std::fill_n(sums, channels, start);
        window.for_each_tap(y, x, [&, channels](int64_t tap, int64_t source_y, int64_t source_x) {
          const Element* pixel =
              operands.in<Element>(0) + window.input_index(row / window.rows.out, 0, source_y, source_x);
          Sum* const running = sums;
          for (int64_t c = 0, end = channels; c < end; ++c) {
            running[c] = add(running[c], pixel[c], tap * end + c);
          }
        });
        finish(std::span<const Sum>(sums, channels), y, x,
               operands.out<Element>() + (row * window.columns.out + x) * channels);
      }
    });
  }};
}

template <typename T>
HostKernel max_pool(const Window& window, Workers& workers) {
  return reduce_windows<T>(
      window, workers, least_value<T>(), [](T largest, T x, int64_t) { return std::max(largest, x); },
      [](std::span<const T> largest, int64_t, int64_t, T* output) { std::ranges::copy(largest, output); });
}

HostKernel average_pool(const Window& window, Divisor rule, Workers& workers) {
  // A global pool can add millions of values, which float32 would not survive.
  return reduce_windows<float>(
      window, workers, 0.0, [](double sum, float x, int64_t) { return sum + x; },
      [=](std::span<const double> sums, int64_t y, int64_t x, float* output) {
        const auto divisor = static_cast<double>(average_divisor(window, rule, y, x));
        std::ranges::transform(sums, output, [=](double sum) { return static_cast<float>(sum / divisor); });
      });
}

HostKernel average_pool(const FixedAveragePool& pool, Workers& workers) {
  return reduce_windows<uint8_t>(
      pool.window, workers, int32_t{0},
      [zero_point = pool.input_zero_point](int32_t sum, uint8_t code, int64_t) {
        return sum + (code - zero_point);
      },
      [=](std::span<const int32_t> sums, int64_t y, int64_t x, uint8_t* output) {
        const Rescale rescale = pool.rescale[y * pool.window.columns.out + x];
        std::ranges::transform(sums, output, [&](int32_t sum) { return pool.output(rescale(sum)); });
      });
}

template <typename Arithmetic>
std::optional<HostKernel> depthwise(const ConvShape& shape, const Arithmetic& arithmetic, Workers& workers) {
  using Element = typename Arithmetic::Element;
  using Sum = typename Arithmetic::Sum;
  if (!shape.is_depthwise()) return std::nullopt;
  std::vector<typename Arithmetic::Operand> weights;
  for (int64_t tap = 0; tap < shape.window.taps(); ++tap) {
    for (int64_t c = 0; c < shape.outputs; ++c) {
      weights.push_back(arithmetic.weight(c, shape.weight_index(c, 0, tap)));
    }
  }
  HostKernel kernel = reduce_windows<Element>(
      shape.window, workers, Sum{0},
      [=](Sum sum, Element x, int64_t index) { return sum + arithmetic.operand(x) * weights[index]; },
      [=](std::span<const Sum> sums, int64_t, int64_t, Element* output) {
        arithmetic.finish(sums, 0, output);
      });
  kernel.memory_bytes = std::ssize(std::as_bytes(std::span(weights)));
  return kernel;
}

}  // namespace

std::optional<HostKernel> depthwise_kernel(const Graph& graph, const Node& node, Workers& workers) {
  return with_conv_arithmetic(graph, node, [&](const ConvShape& shape, const auto& arithmetic) {
    return depthwise(shape, arithmetic, workers);
  });
}

std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers) {
  if (!node.attributes.flag("channels_last")) return std::nullopt;
  const Type type = graph.output(node).type;
  if (node.op == "MaxPool" && type == Type::kFloat32) {
    return max_pool<float>(pool_window(graph, node), workers);
  }
  if (node.op == "MaxPool" && type == Type::kUint8) {
    return max_pool<uint8_t>(pool_window(graph, node), workers);
  }
  if (node.op == "FixedAveragePool") return average_pool(FixedAveragePool::of(graph, node), workers);
  if (node.op != "AveragePool") return std::nullopt;
  return average_pool(pool_window(graph, node), divisor_of(node), workers);
}

}  // namespace staffa::cpu
