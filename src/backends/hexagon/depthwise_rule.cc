// Chooses a depthwise convolution's groups and bands, and packs its weights for them.
#include <algorithm>
#include <numeric>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "protocol/footprint.h"

namespace staffa::hexagon {
namespace {

constexpr int64_t kMostGroupVectors = 16;

// An estimate of the packets for one output row.
int64_t row_cost(int64_t pixels, int64_t channels, int64_t group_pixels) {
  constexpr int64_t kWholeChunk = 26;
  constexpr int64_t kMaskedChunk = 31;
  constexpr int64_t kLoadingWeights = 25;
  const auto group = [](int64_t bytes) {
    return bytes / kVector * kWholeChunk + (bytes % kVector > 0 ? kMaskedChunk : 0);
  };
  return pixels / group_pixels * group(group_pixels * channels) + group(pixels % group_pixels * channels) +
         kLoadingWeights * ceil_div(group_pixels * channels, kVector);
}

// With a stride, each 32 lanes must lie in one pixel.
int64_t best_group(const WindowAxis& columns, int64_t channels) {
  int64_t best = 1;
  if (columns.stride > 1 && channels % kLanes != 0) return best;
  const int64_t most = std::min(columns.out, largest_group(channels, kVector, kMostGroupVectors));
  for (int64_t pixels = 2; pixels <= most; ++pixels) {
    if (row_cost(columns.out, channels, pixels) < row_cost(columns.out, channels, best)) best = pixels;
  }
  return best;
}

void pack(ProgramBuilder& builder, const DepthwiseLayer& layer, dsp::Depthwise& command) {
  const int64_t channels = layer.window.channels;
  const int64_t columns = layer.window.columns.kernel;
  const int64_t taps = layer.window.taps();
  const int64_t group_bytes = command.group_pixels * channels;
  const auto [least, most] = std::ranges::minmax(layer.steps);
  command.parts = narrow(std::max<int64_t>(
      {1, ceil_div(std::max(most, 0), INT8_MAX), ceil_div(std::max(-least, 0), -INT8_MIN)}));
  const int64_t part_taps = command.row_quads() * columns;
  dsp::Depthwise largest = command;
  largest.group_pixels = narrow(largest_group(channels, kVector, kMostGroupVectors));
  std::vector<int8_t> weights(builder.bytes_for(largest, largest.weights));
  for (int64_t byte = 0; byte < largest.group_pixels * channels; ++byte) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = tap / columns;
      int32_t rest = layer.steps[byte % channels * taps + tap];
      for (int64_t part = 0; part < command.parts; ++part) {
        const int64_t place =
            (byte / kVector * command.parts + part) * part_taps + row / 4 * columns + tap % columns;
        rest -= weights[(place * kVector + byte % kVector) * 4 + row % 4] =
            static_cast<int8_t>(std::clamp(rest, INT8_MIN, INT8_MAX));
      }
    }
  }

  command.weights = builder.add_weights(Tensor::from(Type::kInt8, {std::ssize(weights)}, weights));

  const auto vectors = builder.add_constant_for<dsp::ChannelVectors>(command, command.channel_vectors);
  for (int64_t byte = 0; byte < group_bytes; ++byte) {
    const int64_t c = byte % channels;
    const auto steps = std::span(layer.steps).subspan(c * taps, taps);
    set_lane(vectors[byte / kLanes], byte % kLanes,
             layer.bias[c] - layer.input_zero_point * std::reduce(steps.begin(), steps.end(), int64_t{0}),
             layer.rescale[c]);
    const int64_t reach = std::abs(int64_t{layer.bias[c]}) + taps * UINT8_MAX * UINT8_MAX;
    if (layer.output.is_wide ? shift_may_overflow(layer.rescale[c], reach) : layer.rescale[c].shift > 0)
      command.has_shifts = 1;
  }
  std::ranges::fill(builder.add_constant_for<uint8_t>(command, command.fill_row), layer.input_zero_point);
}

void emit_command(ProgramBuilder& builder, const DepthwiseLayer& layer, const WindowAxis& columns,
                  dsp::Ref input, dsp::Ref output, const dsp::Epilogue& epilogue) {
  constexpr int64_t kBandBytes = 112 * 1024;  // For each worker, so that four fit 512 KiB of L2.
  const Window& window = layer.window;
  dsp::Depthwise command{.windows = {input, narrow(window.batch), narrow(window.channels),
                                     to_dsp(window.rows, window.rows.in), to_dsp(columns, columns.in)},
                         .top = narrow(window.rows.pad_begin),
                         .left = narrow(columns.pad_begin),
                         .output = output,
                         .codes = to_dsp(layer.output),
                         .group_pixels = narrow(best_group(columns, window.channels)),
                         .epilogue = epilogue,
                         .is_short = layer.is_short};
  pack(builder, layer, command);
  command.line_bytes = narrow(dsp::least_line_bytes(command));
  const int64_t row_bytes = int64_t{command.line_bytes} * command.row_quads();
  // Weights are loaded once for a band, which narrow rows would feel.
  int64_t rows = std::max(kBandBytes / row_bytes, ceil_div(8, columns.out));
  if (row_bytes <= builder.fast_memory_limit())
    rows = std::min(rows, builder.fast_memory_limit() / row_bytes);
  command.band_rows =
      narrow(std::min(rows, ceil_div(command.windows.output_rows(), builder.target().hvx_units)));
  builder.emit(command);
}

}  // namespace

void compile_depthwise(ProgramBuilder& builder, const Node& node, const DepthwiseLayer& layer) {
  const Window& window = layer.window;
  const int64_t channels = window.channels;
  const dsp::Ref input = builder.place_of(node.inputs[0]);
  WindowAxis every_column = window.columns;
  every_column.out = (every_column.out - 1) * every_column.stride + 1;
  every_column.stride = 1;
  const auto cost = [&](const WindowAxis& columns) {
    return row_cost(columns.out, channels, best_group(columns, channels));
  };
  if (cost(window.columns) <= cost(every_column) + 4 * window.columns.out) {
    const Fusion fusion = layer.output.is_wide ? Fusion{&node} : builder.fuse_readers(node);
    return emit_command(builder, layer, window.columns, input, builder.place_output(*fusion.last),
                        fusion.epilogue);
  }
  // A strided pixel of few channels would leave most lanes empty, so every column is computed and some are
  // picked.
  const int64_t rows = window.batch * window.rows.out;
  const int64_t pixel_bytes = channels * dsp::code_bytes(layer.output.is_wide);
  const dsp::Ref all = builder.scratch(rows * every_column.out * pixel_bytes);
  emit_command(builder, layer, every_column, input, all, {});
  const Shape shape = {rows, window.columns.out, pixel_bytes};
  builder.emit_copy(all, {every_column.out * pixel_bytes, window.columns.stride * pixel_bytes, 1},
                    builder.place_output(node), dense_strides(shape), shape);
}

}  // namespace staffa::hexagon
