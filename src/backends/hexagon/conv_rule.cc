// Packs a convolution's weights for the DSP, and writes its commands.
#include <algorithm>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "ops/conv.h"

namespace staffa::hexagon {
namespace {

constexpr int64_t kLanes = dsp::kWordLanes;
constexpr int64_t kStepChannels = 4;

static_assert(Rescale::kShiftedLimit == dsp::kShiftedLimit);

void set_lane(dsp::ChannelVectors& vectors, int64_t lane, const FixedConv& conv, int64_t channel) {
  const int64_t depth = conv.shape.depth();
  int64_t weight_sum = 0;
  for (int64_t k = 0; k < depth; ++k) weight_sum += conv.weights.steps(channel, channel * depth + k);
  // Sums wrap in 32 bits on the way, and come out right because the true one fits.
  vectors.bias[lane] = static_cast<int32_t>(conv.bias[channel] - conv.input_zero_point * weight_sum);
  vectors.multiplier[lane] = conv.rescale[channel].multiplier;
  vectors.shift[lane] = conv.rescale[channel].shift;
  vectors.weight_zero_point[lane] = conv.weights.zero_point(channel);
}

void compile_depthwise(ProgramBuilder& builder, const Node& node, const FixedConv& conv) {
  const ConvShape& shape = conv.shape;
  const int64_t chunk = dsp::kVectorBytes;
  const int64_t chunks = ceil_div(shape.outputs, chunk);
  const int64_t taps = shape.window.taps();
  dsp::Depthwise command{.windows = valid_windows(builder, node, shape.window, conv.input_zero_point),
                         .output = builder.place_output(node),
                         .codes = to_dsp(conv.output)};

  const auto weights = builder.add_constant<int16_t>(chunks * taps * chunk, command.weights);
  for (int64_t c = 0; c < shape.outputs; ++c) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      weights[(c / chunk * taps + tap) * chunk + c % 2 * (chunk / 2) + c % chunk / 2] =
          static_cast<int16_t>(conv.weights.steps(c, shape.weight_index(c, 0, tap)));
    }
  }
  const auto vectors = builder.add_constant<dsp::ChannelVectors>(chunks * 4, command.channel_vectors);
  for (int64_t c = 0; c < shape.outputs; ++c) {
    set_lane(vectors[c / chunk * 4 + c % 4], c % chunk / 4, conv, c);
  }
  builder.emit({.opcode = dsp::Opcode::kDepthwise, .depthwise = command});
}

// An input channel that only fills a step gets the zero point as its weight, so whatever it holds cancels.
void pack_weights(const FixedConv& conv, int64_t first_output, const dsp::Conv& command,
                  std::span<uint8_t> packed) {
  const ConvShape& shape = conv.shape;
  const int64_t inputs = shape.group_inputs();
  const int64_t pitch = command.windows.channels;
  for (uint32_t first = 0; first < command.vectors();) {
    const uint32_t vectors = dsp::Conv::block_vectors(command.vectors() - first);
    uint8_t* block = &packed[int64_t{first} * command.steps() * dsp::kVectorBytes];
    const int64_t step_bytes = int64_t{vectors} * dsp::kVectorBytes;
    const int64_t lanes = std::min(vectors * kLanes, command.channels - first * kLanes);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const int64_t output = first_output + first * kLanes + lane;
      const auto neutral = static_cast<uint8_t>(conv.weights.zero_point(output));
      for (int64_t tap = 0; tap < shape.window.taps(); ++tap) {
        for (int64_t c = 0; c < pitch; ++c) {
          block[(tap * pitch + c) / kStepChannels * step_bytes + lane * kStepChannels + c % kStepChannels] =
              c < inputs ? conv.weights.code(shape.weight_index(output, c, tap)) : neutral;
        }
      }
    }
    first += vectors;
  }
}

void add_group_constants(ProgramBuilder& builder, const FixedConv& conv, int64_t first_output,
                         dsp::Conv& command) {
  const int64_t weight_bytes = int64_t{command.vectors()} * command.steps() * dsp::kVectorBytes;
  pack_weights(conv, first_output, command, builder.add_constant<uint8_t>(weight_bytes, command.weights));
  const auto vectors = builder.add_constant<dsp::ChannelVectors>(command.vectors(), command.channel_vectors);
  command.uniform = 1;
  for (int64_t c = 0; c < command.channels; ++c) {
    const int64_t output = first_output + c;
    set_lane(vectors[c / kLanes], c % kLanes, conv, output);
    if (conv.rescale[output].shift != 0 ||
        conv.weights.zero_point(output) != conv.weights.zero_point(first_output)) {
      command.uniform = 0;
    }
  }
}

}  // namespace

void compile_conv(ProgramBuilder& builder, const Node& node) {
  const FixedConv conv = FixedConv::of(builder.graph(), node);
  const ConvShape& shape = conv.shape;
  if (shape.is_depthwise()) return compile_depthwise(builder, node, conv);

  const dsp::Ref output = builder.place_output(node);
  WindowSource source{builder.place_of(node.inputs[0]), shape.group_inputs(),
                      round_up(shape.group_inputs(), kStepChannels), conv.input_zero_point};
  const dsp::Ref padded = builder.scratch(padded_bytes(shape.window, source));
  dsp::Conv command{.channels = narrow(shape.group_outputs()),
                    .output_pitch = narrow(shape.outputs),
                    .codes = to_dsp(conv.output)};
  // The groups run one after another, in the same working memory.
  for (int64_t group = 0; group < shape.groups;
       ++group, source.input = source.input + narrow(source.channels)) {
    command.windows = valid_windows(builder, shape.window, source, padded);
    command.output = output + narrow(group * shape.group_outputs());
    if (group == 0) {
      command.step_offsets = builder.scratch(int64_t{sizeof(uint32_t)} * command.steps());
      command.window_entries =
          builder.scratch(int64_t{sizeof(dsp::Conv::WindowEntry)} * shape.window.output_pixels());
      command.row_sums = builder.scratch(row_memory(builder, command.windows, dsp::Conv::kExtraRowVectors));
    }
    add_group_constants(builder, conv, group * shape.group_outputs(), command);
    builder.emit({.opcode = dsp::Opcode::kConv, .conv = command});
  }
}

}  // namespace staffa::hexagon
