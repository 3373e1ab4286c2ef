// Convolutions of one group on planes.
#include <algorithm>

#include "backends/hexagon/estimates.h"
#include "backends/hexagon/planar/planar_rescale.h"
#include "backends/hexagon/planar/planar_windows.h"

namespace staffa::hexagon {
namespace {

// The input is copied with its padding, at the output's pitch, so that each tap reads the same pixels of the
// copy as the output has, at an offset. With a stride, the copy has planes for each *phase*: the rows and
// columns that leave the same remainders.
class PaddedInput {
 public:
  PaddedInput(const Window& window, const PlanarTensor& input, const PlanarTensor& output)
      : window_(window), input_(input), row_pitch_(output.row_pitch) {
    int64_t furthest = 0;
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t y = tap / window.columns.kernel * window.rows.dilation;
      const int64_t x = tap % window.columns.kernel * window.columns.dilation;
      const std::array phase = {y % window.rows.stride, x % window.columns.stride};
      if (std::ranges::count(phases_, phase) == 0) phases_.push_back(phase);
      taps_.push_back({std::ranges::find(phases_, phase) - phases_.begin(),
                       y / window.rows.stride * row_pitch_ + x / window.columns.stride});
      furthest = std::max(furthest, taps_.back().pixels);
    }
    const int64_t pixels = output.plane_pixels() + furthest + (window.taps() > 1 ? kVector : 0);
    copy_ = {std::ssize(phases_) * input.channels, 1, pixels, pixels, input.code_bytes};
  }

  // The columns that a row of the copy has beyond the output's.
  static int64_t extra(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation / axis.stride; }

  static bool is_needed(const Window& window) {
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.stride == 1 && axis.pad_begin == 0 && axis.in == axis.out;
    };
    return window.taps() > 1 || !is_plain(window.rows) || !is_plain(window.columns);
  }

  double packets() const { return static_cast<double>(phases_.size()) * pool_packets(walk_of(0, 0)); }

  PlanarTensor write(PlanarBuilder& planar, int32_t fill) {
    copy_ = planar.scratch(copy_);
    for (size_t phase = 0; phase < phases_.size(); ++phase)
      planar.program().emit(pool_over(planar, walk_of(phase, fill)));
    return copy_;
  }

  uint32_t offset_of(int64_t tap, int64_t channel) const {
    return narrow((taps_[tap].phase * input_.channels + channel) * copy_.plane_bytes() +
                  taps_[tap].pixels * input_.code_bytes);
  }

 private:
  struct Tap {
    int64_t phase;
    int64_t pixels;
  };

  PlanarWalk walk_of(size_t phase, int32_t fill) const {
    const auto axis = [](const WindowAxis& own, int64_t first) {
      return WindowAxis{.in = own.in,
                        .out = own.out + extra(own),
                        .stride = own.stride,
                        .pad_begin = own.pad_begin - first};
    };
    const PlanarTensor planes = copy_.part(static_cast<int64_t>(phase) * input_.channels, input_.channels);
    return {input_,
            axis(window_.rows, phases_[phase][0]),
            axis(window_.columns, phases_[phase][1]),
            {planes.codes(), row_pitch_},
            1,
            fill};
  }

  Window window_;
  PlanarTensor input_;
  int64_t row_pitch_;
  std::vector<std::array<int64_t, 2>> phases_;
  std::vector<Tap> taps_;
  PlanarTensor copy_{};
};

// The sources go tap by tap. One that only fills a quad gets the zero point as its weight, so it cancels.
void pack_tiles(const FixedConv& conv, const dsp::PlanarConv& command, std::vector<std::byte>& bytes) {
  constexpr int32_t kSignedOffset = 128;
  const int64_t planes = conv.weights.planes();
  const int64_t channels = conv.shape.window.channels;
  const int64_t input_planes = dsp::code_bytes(command.input.is_wide);
  for (int64_t first = 0; first < command.tiles() * int64_t{dsp::kChannelsTogether};
       first += dsp::kChannelsTogether) {
    const auto output_of = [&](int64_t row) {
      return std::min((first + row) / planes, conv.shape.outputs - 1);
    };
    for (int64_t row = 0; row < dsp::kChannelsTogether; ++row) {
      const int64_t output = output_of(row);
      dsp::PlanarTerms terms =
          planar_terms(command.rescale, command.input.is_wide != 0, conv.rescale[output]);
      for (int64_t plane = 0; plane < input_planes; ++plane) {
        terms.starts[plane] = static_cast<int32_t>(
            bias_part(undropped_bias(conv, output), input_planes + planes - 2, plane, row % planes));
      }
      terms.zero_point =
          static_cast<int16_t>(conv.weights.plane_zero_point(row % planes, output) - kSignedOffset);
      append(bytes, terms);
    }
    for (int64_t i = 0; i < command.quads() * int64_t{dsp::kChannelsTogether} * 4; ++i) {
      const int64_t row = i / 4 % dsp::kChannelsTogether;
      const int64_t source = i / (4 * dsp::kChannelsTogether) * 4 + i % 4;
      const int64_t output = output_of(row);
      const int32_t code =
          source < command.sources
              ? conv.weights.plane_code(row % planes,
                                        conv.shape.weight_index(output, source % channels, source / channels))
              : conv.weights.plane_zero_point(row % planes, output);
      bytes.push_back(static_cast<std::byte>(code - kSignedOffset));
    }
  }
}

// Without its places and its weights.
dsp::PlanarConv outline_for(const FixedConv& conv, const PlanarTensor& input, const PlanarTensor& output) {
  return {.input = input.codes(),
          .output = output.codes(),
          .strips = narrow(ceil_div(output.pixels() * input.code_bytes, kVector)),
          .sources = narrow(conv.shape.depth()),
          .has_zero_points = has_zero_points(conv),
          .rescale = planar_rescale(conv, input.is_wide())};
}

void write_conv(PlanarBuilder& planar, const Node& node) {
  ProgramBuilder& builder = planar.program();
  const FixedConv conv = FixedConv::of(builder.graph(), node);
  const Window& window = conv.shape.window;
  const PlanarTensor input = planar.planes_of(node.inputs[0]);
  const PlanarTensor output = planar.place_output(node);
  dsp::PlanarConv command = outline_for(conv, input, output);
  if (PaddedInput::is_needed(window)) {
    PaddedInput padded(window, input, output);
    command.input = padded.write(planar, conv.input_zero_point).codes();
    if (window.taps() > 1) {
      const auto offsets = builder.add_constant<uint32_t>(4 * int64_t{command.quads()}, command.offsets);
      for (int64_t i = 0; i < command.sources; ++i)
        offsets[i] = padded.offset_of(i / window.channels, i % window.channels);
      command.reach = std::ranges::max(offsets);
    }
  }
  std::vector<std::byte> tiles;
  pack_tiles(conv, command, tiles);
  command.weights = builder.add_weights(Tensor::from(Type::kUint8, {std::ssize(tiles)}, tiles));
  builder.emit(command);
}

}  // namespace

PlanarOption convolution_on_planes(const Graph& graph, const Node& node) {
  // A strip's quads stay in the cache, and its weights are few enough for scalar loads.
  constexpr int64_t kMostSources = 768;
  const FixedConv conv = FixedConv::of(graph, node);
  const Window& window = conv.shape.window;
  if (!window.channels_last || window.columns.stride > 2) return {};
  if (conv.shape.is_depthwise()) return depthwise_on_planes(graph, node);
  if (conv.shape.groups > 1 || conv.shape.depth() > kMostSources) return {};
  const bool pads = PaddedInput::is_needed(window);
  const bool keeps_pitch =
      window.rows.stride == 1 && window.columns.stride == 1 && window.columns.in == window.columns.out;
  PlanarOption option{.dense_packets = dense_conv_packets(graph, node),
                      .reads_planes = {true},
                      .input_gap = gap_for(window.columns),
                      .output_gap = keeps_pitch ? 0 : PaddedInput::extra(window.columns),
                      .compile = [&node](PlanarBuilder& planar) { write_conv(planar, node); }};
  const PlanarTensor input = PlanarTensor::of(graph.input(node, 0), std::max<int64_t>(option.input_gap, 1));
  const PlanarTensor output =
      PlanarTensor::of(graph.output(node),
                       keeps_pitch ? input.row_pitch - input.width : std::max<int64_t>(option.output_gap, 1));
  const dsp::PlanarConv command = outline_for(conv, input, output);
  const double quads = command.quads();
  const double sums = 16.0 / static_cast<double>(input.code_bytes * conv.weights.planes());
  const double tile = 8 * quads + (command.has_zero_points != 0 ? 22 : 12) +
                      sums * finishing_packets(command.rescale, input.is_wide());
  const double strip = 60 + quads * (window.taps() > 1 ? 8 : 5);
  option.packets = 2 * kCommandPackets + (command.strips + 3) * strip +
                   command.strips * tile * command.tiles() +
                   (pads ? PaddedInput(window, input, output).packets() : 0);
  return option;
}

}  // namespace staffa::hexagon
