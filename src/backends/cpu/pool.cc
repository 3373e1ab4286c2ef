// MaxPool and AveragePool with channels last. An average is a depthwise convolution with equal weights.
#include "ops/pool.h"

#include <map>

#include "backends/cpu/kernels.h"
#include "backends/cpu/window_rows.h"

namespace staffa::cpu {
namespace {

// Above this a float32 sum would lose digits, and the list of taps would be long.
constexpr int64_t kMostTaps = 256;

// `reduce(run, position)` does a run whose first pixel has that place in its image.
template <typename T, typename Reduce>
HostKernel in_runs(const Window& window, T padding, Workers& workers, Reduce reduce) {
  const auto rows = std::make_shared<const WindowRows>(window, padding);
  workers.reserve_scratch(rows->scratch_bytes());
  const auto run = [=, &workers](const Operands& operands) {
    const int64_t row_size = window.columns.out * window.channels;
    workers.run_ranges(
        window.batch * window.rows.out, row_size, [&](int64_t first, int64_t end, std::byte* scratch) {
          for (int64_t row = first; row < end; ++row) {
            rows->for_each_run({operands.in<std::byte>(0)}, row,
                               operands.out<std::byte>() + row * row_size * sizeof(T), scratch,
                               [&](const PixelRun& pixels, int64_t x) {
                                 reduce(pixels, row % window.rows.out * window.columns.out + x);
                               });
          }
        });
  };
  return {run, "pool"};
}

template <typename T>
HostKernel max_pool(const Window& window, RunKernel kernel, Workers& workers) {
  return in_runs(window, least_value<T>(), workers, [=](const PixelRun& run, int64_t) { kernel(run, {}); });
}

HostKernel average_floats(const Window& window, Divisor rule, Workers& workers) {
  const Microkernels& kernels = workers.kernels();
  return in_runs(window, 0.0F, workers,
                 [=, &kernels, ones = Floats(window.taps() * window.channels, 1),
                  tables = ChannelTables(Floats(window.channels), {}),
                  divide = kernels.find_combine(Op::kDiv)](PixelRun run, int64_t position) {
                   run.weights = ones.data();
                   kernels.depthwise_floats(run, tables.stage());
                   const auto divisor = static_cast<float>(average_divisor(
                       window, rule, position / window.columns.out, position % window.columns.out));
                   auto* sums = reinterpret_cast<float*>(run.output);
                   divide({sums, 1, &divisor, 0, sums, run.pixels * run.channels}, {});
                 });
}

HostKernel average_codes(const FixedAveragePool& pool, Workers& workers) {
  const Window& window = pool.window;
  const std::vector<int32_t> bias(window.channels,
                                  static_cast<int32_t>(-pool.input_zero_point * window.taps()));
  std::map<std::pair<int32_t, int32_t>, ChannelTables> tables;
  for (const Rescale rescale : pool.rescale) {
    const std::pair key(rescale.multiplier, rescale.shift);
    if (!tables.contains(key)) {
      tables.try_emplace(key, bias, std::vector(window.channels, rescale), pool.output);
    }
  }
  return in_runs(
      window, static_cast<uint8_t>(pool.input_zero_point), workers,
      [tables, rescale = pool.rescale, kernel = workers.kernels().depthwise_codes,
       ones = std::vector<int16_t>(window.taps() * window.channels, 1)](PixelRun run, int64_t position) {
        run.weights = ones.data();
        kernel(run, tables.at({rescale[position].multiplier, rescale[position].shift}).stage());
      });
}

// For large windows and few channels. `add(total, element)` goes over a window's pixels from `start` on, and
// `finish(total, y, x)` gives the output.
template <typename Element, typename Result = Element, typename Total, typename Add, typename Finish>
HostKernel by_pixels(const Window& window, Workers& workers, Total start, Add add, Finish finish) {
  workers.reserve_scratch(window.channels * int64_t{sizeof(Total)});
  const auto run = [=, &workers](const Operands& operands) {
    workers.run(window.batch * window.rows.out, [&](int64_t row, std::byte* scratch) {
      const int64_t y = row % window.rows.out;
      const std::span totals(reinterpret_cast<Total*>(scratch), window.channels);
      for (int64_t x = 0; x < window.columns.out; ++x) {
        std::ranges::fill(totals, start);
        window.for_each_tap(y, x, [&](int64_t, int64_t source_y, int64_t source_x) {
          const Element* pixel =
              operands.in<Element>(0) + window.input_index(row / window.rows.out, 0, source_y, source_x);
          std::transform(totals.begin(), totals.end(), pixel, totals.begin(), add);
        });
        std::ranges::transform(totals,
                               operands.out<Result>() + (row * window.columns.out + x) * window.channels,
                               [&](Total total) { return finish(total, y, x); });
      }
    });
  };
  return {run, "pool by pixels"};
}

template <typename T>
HostKernel max_by_pixels(const Window& window, Workers& workers) {
  return by_pixels<T>(
      window, workers, least_value<T>(), [](T largest, T x) { return std::max(largest, x); },
      [](T largest, int64_t, int64_t) { return largest; });
}

template <typename Code, typename Result>
HostKernel average_by_pixels(const FixedAveragePool& pool, Workers& workers) {
  return by_pixels<Code, Result>(
      pool.window, workers, int32_t{0},
      [zero_point = pool.input_zero_point, drop = pool.drop](int32_t sum, Code code) {
        return sum + ((code - zero_point) >> drop);
      },
      [=](int32_t sum, int64_t y, int64_t x) {
        return static_cast<Result>(pool.output.code(pool.rescale[y * pool.window.columns.out + x](sum)));
      });
}

}  // namespace

std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const Type type = graph.output(node).type;
  const bool is_pool =
      node.op == Op::kMaxPool || node.op == Op::kAveragePool || node.op == Op::kFixedAveragePool;
  if (!is_pool || !has_channels_last(node) ||
      (type != Type::kFloat32 && type != Type::kUint8 && type != Type::kUint16)) {
    return std::nullopt;
  }
  const Window window = pool_window(graph, node);
  const bool suits_runs = window.channels >= 4 && window.taps() <= kMostTaps;
  if (node.op == Op::kMaxPool && type == Type::kFloat32) {
    return suits_runs ? max_pool<float>(window, workers.kernels().max_floats, workers)
                      : max_by_pixels<float>(window, workers);
  }
  if (node.op == Op::kMaxPool && type == Type::kUint16) return max_by_pixels<uint16_t>(window, workers);
  if (node.op == Op::kMaxPool) {
    return suits_runs ? max_pool<uint8_t>(window, workers.kernels().max_codes, workers)
                      : max_by_pixels<uint8_t>(window, workers);
  }
  if (type == Type::kFloat32) {
    const Divisor rule = divisor_of(node);
    if (suits_runs) return average_floats(window, rule, workers);
    // A global pool can add millions of values, which float32 would not survive.
    return by_pixels<float>(window, workers, 0.0, std::plus<double>(), [=](double sum, int64_t y, int64_t x) {
      return static_cast<float>(sum / static_cast<double>(average_divisor(window, rule, y, x)));
    });
  }
  const FixedAveragePool pool = FixedAveragePool::of(graph, node);
  const CodeWidths widths(graph, node);
  if (widths.inputs[0]) {
    return (widths.output ? average_by_pixels<uint16_t, uint16_t>
                          : average_by_pixels<uint16_t, uint8_t>)(pool, workers);
  }
  if (widths.output) return average_by_pixels<uint8_t, uint16_t>(pool, workers);
  return suits_runs ? average_codes(pool, workers) : average_by_pixels<uint8_t, uint8_t>(pool, workers);
}

}  // namespace staffa::cpu
