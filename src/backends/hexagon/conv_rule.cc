// Packs a convolution's weights for the DSP, and writes its commands.
#include <algorithm>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "ops/conv.h"

namespace staffa::hexagon {
namespace {

constexpr int64_t kStepChannels = 4;

static_assert(Rescale::kShiftedLimit == dsp::kShiftedLimit);

DepthwiseLayer as_depthwise(const FixedConv& conv) {
  DepthwiseLayer layer{conv.shape.window,
                       {},
                       {conv.bias.begin(), conv.bias.end()},
                       {conv.rescale.begin(), conv.rescale.end()},
                       conv.input_zero_point,
                       conv.output,
                       conv.is_short()};
  const int64_t taps = conv.shape.window.taps();
  for (int64_t i = 0; i < conv.shape.outputs * taps; ++i) {
    layer.steps.push_back(conv.weights.steps(i / taps, i));
  }
  return layer;
}

// An input channel that only fills a step gets the zero point as its weight, so whatever it holds cancels.
void pack_weights(const FixedConv& conv, int64_t first_output, const dsp::Conv& command,
                  std::span<std::byte> packed) {
  const ConvShape& shape = conv.shape;
  const int64_t inputs = shape.group_inputs();
  const int64_t pitch = command.windows.channels;
  const int64_t taps = int64_t{command.windows.rows.kernel} * command.windows.columns.kernel;
  // The columns of taps that were laid side by side, as the channels of one.
  const int64_t joined = shape.window.taps() / taps;
  const int64_t planes = conv.weights.planes();
  for (uint32_t vector = 0; vector < command.vectors(); ++vector) {
    const uint32_t first = vector - vector % command.widest_block;
    auto* start = reinterpret_cast<uint8_t*>(
        &packed[(int64_t{first} * command.steps() + vector - first) * dsp::kVectorBytes]);
    const int64_t step_bytes = int64_t{command.block_vectors(first)} * dsp::kVectorBytes;
    const int64_t plane = vector % planes;
    const int64_t first_channel = vector / planes * kLanes;
    for (int64_t lane = 0; lane < std::min(kLanes, command.channels - first_channel); ++lane) {
      const int64_t output = first_output + first_channel + lane;
      const auto neutral = static_cast<uint8_t>(conv.weights.plane_zero_point(plane, output));
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t c = 0; c < pitch; ++c) {
          start[(tap * pitch + c) / kStepChannels * step_bytes + lane * kStepChannels + c % kStepChannels] =
              c < joined * inputs
                  ? conv.weights.plane_code(plane,
                                            shape.weight_index(output, c % inputs, tap * joined + c / inputs))
                  : neutral;
        }
      }
    }
  }
}

void add_group_constants(ProgramBuilder& builder, const Node& node, const FixedConv& conv,
                         int64_t first_output, dsp::Conv& command) {
  const auto layout = [&](uint32_t block) {
    return Ints{first_output, command.channels, command.windows.channels, command.steps(), block};
  };
  // The better width of block depends on the shape, but is not worth a second copy of the weights.
  for (const uint32_t block : {2, 4}) {
    if (!command.is_wide() && builder.has_weights(node, layout(block))) command.widest_block = block;
  }
  command.weights = builder.add_weights(
      node, layout(command.widest_block), builder.bytes_for(command, command.weights),
      [&](std::span<std::byte> packed) { pack_weights(conv, first_output, command, packed); });
  const auto vectors = builder.add_constant_for<dsp::ChannelVectors>(command, command.channel_vectors);
  const int64_t weight_planes = conv.weights.planes();
  const int64_t largest_sum = (conv.shape.depth() << (8 * command.planes + 8 * weight_planes)) >> conv.drop;
  command.uniform = 1;
  for (int64_t c = 0; c < command.channels; ++c) {
    const int64_t output = first_output + c;
    const int64_t bias = undropped_bias(conv, output);
    const Rescale& rescale = conv.rescale[output];
    const bool shifts = command.is_wide() && (command.planes == 1 || conv.is_short())
                            ? shift_may_overflow(rescale, std::abs(int64_t{conv.bias[output]}) + largest_sum)
                            : rescale.shift > 0;
    for (int64_t weight_plane = 0; weight_plane < weight_planes; ++weight_plane) {
      const int32_t zero_point = conv.weights.plane_zero_point(weight_plane, output);
      for (int64_t plane = 0; plane < command.planes; ++plane) {
        dsp::ChannelVectors& own =
            vectors[plane * command.vectors() + c / kLanes * weight_planes + weight_plane];
        set_lane(own, c % kLanes, bias_part(bias, command.planes + weight_planes - 2, plane, weight_plane),
                 rescale);
        own.weight_zero_point[c % kLanes] = zero_point;
      }
      if (shifts || zero_point != conv.weights.plane_zero_point(0, first_output)) {
        command.uniform = 0;
      }
    }
  }
}

// A step takes four channels, so a first layer of one or two wastes most of it.
bool joins_columns(const ConvShape& shape) {
  const WindowAxis& columns = shape.window.columns;
  const int64_t channels = shape.window.channels;
  return shape.groups == 1 && channels < kStepChannels && columns.dilation == 1 &&
         ceil_div(columns.kernel * channels, kStepChannels) < columns.kernel;
}

// Copies the pixels under each window's columns into one pixel.
dsp::Windows join_columns(ProgramBuilder& builder, const Node& node, const FixedConv& conv) {
  const dsp::Windows padded = valid_windows(builder, node, conv.shape.window, conv.input_zero_point);
  const int64_t run = int64_t{padded.columns.kernel} * padded.channels;
  const int64_t pitch = round_up(run, kStepChannels);

  const Shape shape = {int64_t{padded.batch} * padded.rows.in, padded.columns.out, run};
  const int64_t size = size_of(builder.graph().input(node, 0).type);
  const dsp::Ref joined = builder.scratch(shape[0] * shape[1] * pitch * size);
  builder.emit_copy(padded.input,
                    {padded.row_bytes() * size, size * padded.columns.stride * padded.channels, 1}, joined,
                    {shape[1] * pitch * size, pitch * size, 1}, {shape[0], shape[1], run * size});
  return {
      joined, padded.batch, narrow(pitch), padded.rows, {padded.columns.out, padded.columns.out, 1, 1, 1}};
}

// The two planes of a wide input count as twice the batch.
void split_into_planes(ProgramBuilder& builder, dsp::Windows& windows, std::optional<dsp::Ref>& planes) {
  const int64_t count = int64_t{windows.batch} * windows.rows.in * windows.row_bytes();
  if (!planes) planes = builder.scratch(2 * count);
  builder.emit_planes(windows.input, *planes, count);
  windows.input = *planes;
  windows.batch *= 2;
}

// A pointwise layer's rows may be cut anywhere. Longer ones have less overhead, as long as every worker gets
// its share.
void join_rows(dsp::Windows& windows, uint32_t workers) {
  constexpr uint32_t kLongestRow = 32 * 1024;
  const auto is_pointwise = [](const dsp::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.in == axis.out;
  };
  if (!is_pointwise(windows.rows) || !is_pointwise(windows.columns)) return;
  // Too few rows are first cut in halves.
  while (windows.output_rows() < workers && windows.columns.in % 2 == 0) {
    windows.rows.in = windows.rows.out *= 2;
    windows.columns.in = windows.columns.out /= 2;
  }
  const uint32_t rows = windows.output_rows();
  uint32_t joined = std::max(std::min(rows / workers, kLongestRow / windows.row_bytes()), 1U);
  while (rows % joined != 0) --joined;
  windows.batch = 1;
  windows.rows.in = windows.rows.out = rows / joined;
  windows.columns.in = windows.columns.out *= joined;
}

// One block's weights, and a band of the input and the output, fit in 512 KiB of L2 with room for what is
// fetched ahead.
void choose_tiles(const Window& window, dsp::Conv& command) {
  constexpr int64_t kBlockBytes = 300 * 1024;
  constexpr int64_t kBandBytes = 192 * 1024;
  constexpr int64_t kLeastBand = 256;
  const int64_t pixels = window.output_pixels();
  const bool is_deep = pixels > 4 && int64_t{command.steps()} * 4 * dsp::kVectorBytes > kBlockBytes;
  command.widest_block = is_deep || command.is_wide() ? 2 : 4;
  const int64_t pixel_bytes = int64_t{command.windows.channels} * command.planes *
                                  command.windows.rows.stride * command.windows.columns.stride +
                              std::min(command.channels, dsp::kVectorBytes);
  const int64_t bands = ceil_div(pixels, std::max(kBandBytes / pixel_bytes, kLeastBand));
  command.band_pixels = narrow(std::min(round_up(ceil_div(pixels, bands), 32), pixels));
}

void compile_conv(ProgramBuilder& builder, const Node& node) {
  const FixedConv conv = FixedConv::of(builder.graph(), node);
  const ConvShape& shape = conv.shape;
  const CodeWidths widths(builder.graph(), node);
  if (shape.is_depthwise() && !widths.inputs[0] && !widths.inputs[1])
    return compile_depthwise(builder, node, as_depthwise(conv));
  if (shape.is_depthwise() && shape.depth() * UINT8_MAX <= INT16_MAX) {
    return compile_wide_depthwise(builder, node, conv);
  }

  const int64_t input_bytes = dsp::code_bytes(widths.inputs[0]);
  const int64_t output_bytes = dsp::code_bytes(widths.output);
  const Fusion fusion = shape.groups == 1 && !widths.any() ? builder.fuse_readers(node) : Fusion{&node};
  const PlacedTensor output = builder.place_rows(*fusion.last, shape.outputs * output_bytes);
  WindowSource source{builder.place_of(node.inputs[0]), shape.group_inputs(),
                      round_up(shape.group_inputs(), kStepChannels), conv.input_zero_point, input_bytes};
  const bool joins = joins_columns(shape);
  const dsp::Ref padded = builder.scratch(joins ? 0 : padded_bytes(shape.window, source));
  dsp::Conv command{.channels = narrow(shape.group_outputs()),
                    .output_pitch = narrow(output.pitch),
                    .codes = to_dsp(conv.output),
                    .planes = narrow(input_bytes),
                    .drop = narrow(conv.drop),
                    .epilogue = fusion.epilogue,
                    .wide_weights = widths.inputs[1],
                    .is_short = conv.is_short()};
  std::optional<dsp::Ref> planes;
  // The groups run one after another, in the same working memory.
  for (int64_t group = 0; group < shape.groups;
       ++group, source.input = source.input + narrow(source.channels * input_bytes)) {
    command.windows =
        joins ? join_columns(builder, node, conv) : valid_windows(builder, shape.window, source, padded);
    if (widths.inputs[0]) split_into_planes(builder, command.windows, planes);
    join_rows(command.windows, builder.target().hvx_units);
    command.output = output.start + narrow(group * shape.group_outputs() * output_bytes);
    if (group == 0) choose_tiles(shape.window, command);
    add_group_constants(builder, node, conv, group * shape.group_outputs(), command);
    builder.emit(command);
  }
}

}  // namespace

bool has_zero_points(const FixedConv& conv) {
  for (int64_t i = 0; i < conv.shape.outputs * conv.weights.planes(); ++i) {
    if (conv.weights.plane_zero_point(i / conv.shape.outputs, i % conv.shape.outputs) != 128) return true;
  }
  return false;
}

int64_t undropped_bias(const FixedConv& conv, int64_t output) {
  const int64_t worth = int64_t{1} << conv.drop;
  if (conv.is_short()) return conv.short_rescale[output].offset * worth;
  return conv.bias[output] * worth -
         conv.input_zero_point * conv.weights.sum_of_steps(output, conv.shape.depth());
}

Rules conv_rules() { return {{Op::kFixedConv, compile_conv}}; }

}  // namespace staffa::hexagon
