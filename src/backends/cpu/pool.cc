// AveragePool with channels last, and MaxPool on very few channels. The average of a small window is a
// depthwise convolution with equal weights.
#include "ops/pool.h"

#include <map>

#include "backends/cpu/folds.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/requantizer.h"
#include "backends/cpu/window_rows.h"

namespace staffa::cpu {
namespace {

// `finish(sums, target, position)` does a run's sums, whose first pixel has that place in its image.
template <typename Start, typename Finish>
HostKernel in_runs(const Graph& graph, const Node& node, int32_t padding, Start start, Workers& workers,
                   Finish finish) {
  const Window window = pool_window(graph, node);
  const int64_t input_bytes = size_of(graph.input(node, 0).type);
  const DepthwiseKernels& kernels = workers.kernels().depthwise[input_bytes];
  const auto rows = std::make_shared<const WindowRows>(window, input_bytes, padding);
  const auto ones = std::make_shared<const TapWeights>(kernels, window.channels, window.taps(), 1,
                                                       [](int64_t, int64_t) { return Start{1}; });
  const int64_t piece = ceil_div(kPieceElements, window.channels);
  ScratchLayout layout;
  layout.add(rows->scratch_bytes());
  const int64_t sums_at = layout.add(Requantizer::term_bytes(piece * window.channels));
  workers.reserve_scratch(layout.size());
  const auto run = [=, &workers, kernel = kernels.any_window, starts = std::vector(window.channels, start),
                    pitch = window.channels * size_of(graph.output(node).type)](const Operands& operands) {
    const PixelSource input{operands.in<std::byte>(0), window.batch * window.rows.in,
                            window.columns.in * window.channels * input_bytes};
    const RowsOut output{operands.out<std::byte>(), pitch};
    const int64_t width = window.columns.out;
    workers.run_ranges(
        window.batch * window.rows.out, width * window.channels,
        [&](int64_t first, int64_t end, std::byte* scratch) {
          PixelRun pixels{.output = {scratch + sums_at, window.channels * 4}, .start = starts.data()};
          ones->lend(pixels);
          for (int64_t row = first; row < end; ++row) {
            for (int64_t left = 0; left < width; left += piece) {
              rows->for_each_run(
                  input, row, left, std::min(left + piece, width), pixels, scratch, [&](int64_t x) {
                    kernel(pixels);
                    finish(pixels, output.from_row(row * width + x), row % window.rows.out * width + x);
                  });
            }
          }
        });
  };
  return {run, "pool"};
}

HostKernel average_floats(const Graph& graph, const Node& node, Workers& workers) {
  return in_runs(graph, node, 0, 0.0F, workers,
                 [window = pool_window(graph, node), rule = divisor_of(node),
                  divide = workers.kernels().find_float_kernel(Op::kDiv)](const PixelRun& sums,
                                                                          RowsOut target, int64_t position) {
                   const auto divisor = static_cast<float>(average_divisor(
                       window, rule, position / window.columns.out, position % window.columns.out));
                   const FloatSettings settings;
                   divide({.a = {sums.output.to_read()},
                           .b = {rows_in(&divisor, 0), 4, true},
                           .output = target,
                           .columns = sums.pixels * sums.channels},
                          &settings);
                 });
}

HostKernel average_codes(const Graph& graph, const Node& node, Workers& workers) {
  const FixedAveragePool pool = FixedAveragePool::of(graph, node);
  std::map<std::pair<int32_t, int32_t>, Requantizer> requantizers;
  for (const Rescale rescale : pool.rescale) {
    const std::pair key(rescale.multiplier, rescale.shift);
    if (requantizers.contains(key)) continue;
    requantizers.emplace(key, Requantizer(workers.kernels(), std::array{0}, 0, {},
                                          std::vector(pool.window.channels, rescale), pool.output));
  }
  const int32_t middle = CodeWidths(graph, node).inputs[0] ? 1 << 15 : 0;
  const auto start = static_cast<int32_t>((middle - pool.input_zero_point) * pool.window.taps());
  return in_runs(
      graph, node, pool.input_zero_point, start, workers,
      [requantizers, rescale = pool.rescale](const PixelRun& sums, RowsOut target, int64_t position) {
        requantizers.at({rescale[position].multiplier, rescale[position].shift})(
            sums.output.data, sums.pixels, 0, sums.channels, target);
      });
}

// Calls `visit(first, count)` for the runs of neighbouring pixels that make up the window at (y, x).
template <typename Visit>
void for_each_stretch(const Window& window, int64_t y, int64_t x, const Visit& visit) {
  const WindowAxis& columns = window.columns;
  const int64_t reach = columns.dilation == 1 ? columns.kernel : 1;
  int64_t first = 0;
  int64_t end = 0;
  for (int64_t ky = 0; ky < window.rows.kernel; ++ky) {
    const int64_t row = window.rows.source(y, ky);
    for (int64_t kx = 0; kx < columns.kernel && window.rows.inside(row); kx += reach) {
      const auto place = [&](int64_t past) {
        return row * columns.in + std::clamp<int64_t>(columns.source(x, kx) + past, 0, columns.in);
      };
      if (place(0) != end) {
        if (first < end) visit(first, end - first);
        first = place(0);
      }
      end = place(reach);
    }
  }
  if (first < end) visit(first, end - first);
}

// For large windows and few channels. `add(first, pixels, totals)` adds neighbouring pixels to totals that
// start at `start`, of which there are `fold` for each channel. `finish(y, x)` gives the function from a
// channel's total to its output.
template <typename Result, typename Total, typename Add, typename Finish>
HostKernel by_pixels(const Window& window, int64_t input_bytes, int64_t fold, Workers& workers, Total start,
                     Add add, Finish finish) {
  workers.reserve_scratch(fold * window.channels * int64_t{sizeof(Total)});
  const auto run = [=, &workers](const Operands& operands) {
    const RowsIn pixels{operands.in<std::byte>(0), window.channels * input_bytes};
    workers.run_ranges(
        window.output_pixels(), window.taps() * window.channels,
        [&](int64_t first, int64_t end, std::byte* scratch) {
          const std::span totals(reinterpret_cast<Total*>(scratch), fold * window.channels);
          for (int64_t pixel = first; pixel < end; ++pixel) {
            const int64_t row = pixel / window.columns.out;
            const int64_t y = row % window.rows.out;
            const int64_t x = pixel % window.columns.out;
            std::ranges::fill(totals, start);
            for_each_stretch(window, y, x, [&](int64_t place, int64_t count) {
              add(pixels.from_row(row / window.rows.out * window.rows.in * window.columns.in + place), count,
                  totals.data());
            });
            for (int64_t copy = 1; copy < fold; ++copy) {
              std::ranges::transform(totals.first(window.channels), totals.subspan(copy * window.channels),
                                     totals.begin(), std::plus());
            }
            std::ranges::transform(totals.first(window.channels),
                                   operands.out<Result>() + pixel * window.channels, finish(y, x));
          }
        });
  };
  return {run, "pool by pixels"};
}

template <typename T>
HostKernel max_by_pixels(const Window& window, Workers& workers) {
  return by_pixels<T>(
      window, sizeof(T), 1, workers, least_value<T>(),
      [channels = window.channels](RowsIn pixels, int64_t count, T* largest) {
        for (int64_t i = 0; i < count; ++i) {
          for (int64_t c = 0; c < channels; ++c) largest[c] = std::max(largest[c], pixels.row<T>(i)[c]);
        }
      },
      [](int64_t, int64_t) { return std::identity(); });
}

template <typename Result, typename Total, typename Finish>
HostKernel sum_by_pixels(const Window& window, int64_t input_bytes, Workers& workers, const Finish& finish) {
  const int64_t channels = window.channels;
  const int64_t fold = window.taps() >= 8 * kMostLanes ? kMostLanes / std::gcd(channels, kMostLanes) : 1;
  return by_pixels<Result>(
      window, input_bytes, fold, workers, Total{0},
      [=, add_rows = workers.kernels().add_rows[input_bytes]](RowsIn pixels, int64_t count, Total* totals) {
        for_each_fold(count, fold, [&](int64_t first, int64_t rows, int64_t each) {
          add_rows({pixels.from_row(first).data, each * pixels.pitch}, rows, each * channels, totals);
        });
      },
      finish);
}

template <typename Result>
HostKernel average_codes_by_pixels(const FixedAveragePool& pool, int64_t input_bytes, Workers& workers) {
  const Window& window = pool.window;
  const auto code = [=](int64_t y, int64_t x) {
    const int64_t taps = window.rows.count_taps(y, false) * window.columns.count_taps(x, false);
    return [codes = pool.output, rescale = pool.rescale[y * window.columns.out + x],
            zero = pool.drop == 0 ? pool.input_zero_point * taps : 0](int64_t sum) {
      return static_cast<Result>(codes.code(rescale(static_cast<int32_t>(sum - zero))));
    };
  };
  if (pool.drop == 0) return sum_by_pixels<Result, uint32_t>(window, input_bytes, workers, code);
  // In a window of tens of thousands, each 16-bit term first loses some bits.
  return by_pixels<Result>(
      window, input_bytes, 1, workers, int32_t{0},
      [=](RowsIn pixels, int64_t count, int32_t* sums) {
        for (int64_t i = 0; i < count; ++i) {
          std::transform(sums, sums + window.channels, pixels.row<uint16_t>(i), sums,
                         [zero = pool.input_zero_point, drop = pool.drop](int32_t sum, int32_t own) {
                           return sum + ((own - zero) >> drop);
                         });
        }
      },
      code);
}

}  // namespace

std::optional<HostKernel> pool_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const Type type = graph.output(node).type;
  if (!is_one_of(node.op, Op::kMaxPool, Op::kAveragePool, Op::kFixedAveragePool) ||
      !has_channels_last(node) || (type != Type::kFloat32 && type != Type::kUint8 && type != Type::kUint16)) {
    return std::nullopt;
  }
  const Window window = pool_window(graph, node);
  if (node.op == Op::kMaxPool) {
    if (type == Type::kFloat32) return max_by_pixels<float>(window, workers);
    return (type == Type::kUint16 ? max_by_pixels<uint16_t> : max_by_pixels<uint8_t>)(window, workers);
  }
  // Above this a float32 sum would lose digits, and the list of taps would be long.
  constexpr int64_t kMostTaps = 64;
  if (window.channels >= 4 && window.taps() <= kMostTaps)
    return (type == Type::kFloat32 ? average_floats : average_codes)(graph, node, workers);
  if (type == Type::kFloat32) {
    return sum_by_pixels<float, double>(
        window, 4, workers, [=, rule = divisor_of(node)](int64_t y, int64_t x) {
          return [divisor = static_cast<double>(average_divisor(window, rule, y, x))](double sum) {
            return static_cast<float>(sum / divisor);
          };
        });
  }
  return (type == Type::kUint16 ? average_codes_by_pixels<uint16_t>
                                : average_codes_by_pixels<uint8_t>)(FixedAveragePool::of(graph, node),
                                                                    size_of(graph.input(node, 0).type),
                                                                    workers);
}

}  // namespace staffa::cpu
