// Depthwise convolutions on planes.
#include <algorithm>

#include "backends/hexagon/estimates.h"
#include "backends/hexagon/planar/planar_rescale.h"
#include "backends/hexagon/planar/planar_windows.h"

namespace staffa::hexagon {
namespace {

constexpr int64_t kStepTaps = dsp::PlanarDepthwise::kStepTaps;
// A quick sum of wide codes starts with its bias, before it loses 8 bits.
constexpr int kQuickBits = 23;

// Three columns of one row of the window. Weights that pass a signed byte take several parts.
struct Step {
  int64_t row;
  int64_t first_column;  // In pixels.
  int64_t part;
};

std::vector<Step> steps_of(const FixedConv& conv) {
  const Window& window = conv.shape.window;
  int64_t parts = 1;
  for (int64_t i = 0; i < conv.shape.outputs * window.taps() * conv.weights.planes(); ++i) {
    const int64_t index = i / conv.weights.planes();
    const int64_t weight = conv.weights.plane_steps(i % conv.weights.planes(), index / window.taps(), index);
    parts = std::max(parts, weight > 0 ? ceil_div(weight, INT8_MAX) : ceil_div(-weight, -INT8_MIN));
  }
  std::vector<Step> steps;
  const int64_t dilation = window.columns.dilation;
  for (int64_t row = 0; row < window.rows.kernel; ++row) {
    for (int64_t tap = 0; tap < window.columns.kernel; tap += ceil_div(kStepTaps, dilation)) {
      for (int64_t part = 0; part < parts; ++part) steps.push_back({row, tap * dilation, part});
    }
  }
  return steps;
}

void pack_step(const FixedConv& conv, int64_t channel, int64_t plane, const Step& step, bool reads_wide,
               std::vector<std::byte>& bytes) {
  const WindowAxis& columns = conv.shape.window.columns;
  const auto weight = [&](int64_t column) -> int8_t {
    column += step.first_column;
    if (column % columns.dilation != 0 || column / columns.dilation >= columns.kernel) return 0;
    const int64_t whole = conv.weights.plane_steps(
        plane, channel,
        conv.shape.weight_index(channel, 0, step.row * columns.kernel + column / columns.dilation));
    const auto first_parts = [&](int64_t count) {
      return std::clamp(whole, count * INT8_MIN, count * INT8_MAX);
    };
    return static_cast<int8_t>(first_parts(step.part + 1) - first_parts(step.part));
  };
  const int8_t a = weight(0);
  const int8_t b = weight(1);
  const int8_t c = weight(2);
  if (!reads_wide) return append(bytes, std::array<int8_t, 8>{a, b, c, 0, 0, a, b, c});
  append(bytes, std::array<int8_t, 16>{a, b, a, b, 0, a, 0, a, c, 0, c, 0, b, c, b, c});
}

dsp::PlanarTerms terms_of(const FixedConv& conv, const dsp::PlanarRescale& form, bool reads_wide,
                          int64_t channel, int64_t plane) {
  const int64_t taps = conv.shape.window.taps();
  int64_t sum = 0;
  for (int64_t tap = 0; tap < taps; ++tap)
    sum += conv.weights.plane_steps(plane, channel, channel * taps + tap);
  int64_t start = sum * ((reads_wide ? 1 << 15 : 0) - (conv.is_short() ? 0 : conv.input_zero_point));
  const int32_t bias = conv.is_short() ? conv.short_rescale[channel].offset : conv.bias[channel];
  if (form.is_quick != 0) start += bias * (int64_t{1} << conv.drop);
  dsp::PlanarTerms terms = planar_terms(form, reads_wide, conv.rescale[channel]);
  terms.starts[0] = static_cast<int32_t>(start);
  terms.starts[1] = bias;
  return terms;
}

void write_depthwise(PlanarBuilder& planar, const Node& node) {
  ProgramBuilder& builder = planar.program();
  const FixedConv conv = FixedConv::of(builder.graph(), node);
  const Window& window = conv.shape.window;
  const PlanarTensor input = planar.planes_of(node.inputs[0]);
  const std::vector<Step> steps = steps_of(conv);
  const PlanarWalk walk{input,          window.rows,
                        window.columns, PlanarRows::of(planar.place_output(node)),
                        kStepTaps,      conv.input_zero_point};
  dsp::PlanarDepthwise command{.windows = walk.windows(planar),
                               .steps = narrow(std::ssize(steps)),
                               .rescale = planar_rescale(conv, input.is_wide(), kQuickBits)};
  std::ranges::transform(
      steps, builder.add_constant_for<uint32_t>(command, command.offsets).begin(), [&](const Step& step) {
        return narrow((step.row * window.rows.dilation * input.row_pitch + step.first_column) *
                      input.code_bytes);
      });
  std::vector<std::byte> bytes;
  for (int64_t first = 0; first < window.channels; first += dsp::kChannelsTogether) {
    const auto for_each_channel = [&](const auto& visit) {
      for (int64_t c = first; c < first + dsp::kChannelsTogether; ++c)
        visit(std::min(c, window.channels - 1));
    };
    for (int64_t plane = 0; plane < conv.weights.planes(); ++plane) {
      for_each_channel(
          [&](int64_t c) { append(bytes, terms_of(conv, command.rescale, input.is_wide(), c, plane)); });
      for (const Step& step : steps)
        for_each_channel([&](int64_t c) { pack_step(conv, c, plane, step, input.is_wide(), bytes); });
    }
  }
  command.weights = builder.add_weights(Tensor::from(Type::kUint8, {std::ssize(bytes)}, bytes));
  builder.emit(command);
}

}  // namespace

PlanarOption depthwise_on_planes(const Graph& graph, const Node& node) {
  const FixedConv conv = FixedConv::of(graph, node);
  const Window& window = conv.shape.window;
  // The sums for each plane of its weights must fit in 32 bits.
  if (window.taps() * UINT8_MAX > INT16_MAX) return {};
  const int64_t gap = gap_for(window.columns);
  const PlanarTensor input = PlanarTensor::of(graph.input(node, 0), gap);
  const PlanarWalk walk{input, window.rows, window.columns,
                        PlanarRows::of(PlanarTensor::of(graph.output(node), gap)), kStepTaps};
  const auto steps = static_cast<double>(std::ssize(steps_of(conv)) * conv.weights.planes());
  const double sums = 16.0 / static_cast<double>(input.code_bytes * window.columns.stride);
  const double finishing =
      finishing_packets(planar_rescale(conv, input.is_wide(), kQuickBits), input.is_wide());
  return {.packets = walk.packets(steps * (input.is_wide() ? 13 : 11) + 14 + sums * finishing),
          .dense_packets = dense_conv_packets(graph, node),
          .reads_planes = {true},
          .input_gap = gap,
          .compile = [&node](PlanarBuilder& planar) { write_depthwise(planar, node); }};
}

}  // namespace staffa::hexagon
