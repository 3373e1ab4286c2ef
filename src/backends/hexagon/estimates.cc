#include "backends/hexagon/estimates.h"

#include <map>

#include "base/arithmetic.h"
#include "ops/conv.h"
#include "ops/operator.h"

namespace staffa::hexagon {
namespace {

double depthwise_packets(const ConvOutline& conv, const CodeWidths& widths) {
  const Window& window = conv.window;
  const auto taps = static_cast<double>(window.taps());
  const auto terms = static_cast<double>((conv.has_zero_points ? 2 : 1) * ceil_div(window.rows.kernel, 4) *
                                         window.columns.kernel);
  const bool is_common = terms == 3 && window.columns.kernel == 3;
  double each = is_common ? (widths.output ? 0.36 : 0.3) : 0.55 + 0.11 * terms;
  if (widths.inputs[0] || widths.inputs[1]) {
    each = window.taps() == 9 && widths.output && !widths.inputs[1]
               ? 0.45
               : 0.3 + 0.05 * taps * (widths.inputs[1] ? 2 : 1);
  }
  if (window.columns.stride > 1) each *= widths.inputs[0] ? 2.4 : 1.3;
  return static_cast<double>(window.output_pixels() * window.channels) * each;
}

}  // namespace

double dense_conv_packets(const ConvOutline& conv, const CodeWidths& widths) {
  const Window& window = conv.window;
  if (conv.groups > 1 && conv.groups == window.channels && conv.groups == conv.outputs)
    return 4 * kCommandPackets + depthwise_packets(conv, widths);
  const auto pixels = static_cast<double>(window.output_pixels());
  const auto groups = static_cast<double>(conv.groups);
  const auto lanes = static_cast<double>(conv.groups * round_up(conv.outputs / conv.groups, kLanes));
  const int64_t channels = window.channels / conv.groups;
  const auto depth = static_cast<double>(round_up(channels * window.taps(), 4));
  // With one vector of outputs, the loads of codes set the pace, unless they come in pairs.
  const double pace = lanes == groups * kLanes && channels % 8 != 0 ? 2 : 1;
  const double products = (widths.inputs[0] ? 2 : 1) * (widths.inputs[1] ? 2 : 1);
  const auto inputs =
      static_cast<double>(window.batch * window.rows.in * window.columns.in * window.channels);
  const double packets = (lanes * std::max(pixels * (pace * depth / 256 + 0.1), depth / 128) + inputs * 0.04 +
                          groups * pixels * (channels % 4 == 0 ? 1 : 7)) *
                             products +
                         (widths.any() ? lanes * pixels * 0.1 : 0);
  return 5 * kCommandPackets * groups + packets;
}

double dense_conv_packets(const Graph& graph, const Node& node) {
  const FixedConv conv = FixedConv::of(graph, node);
  return dense_conv_packets({conv.shape.window, conv.shape.outputs, conv.shape.groups, has_zero_points(conv)},
                            CodeWidths(graph, node));
}

double dense_max_pool_packets(const Window& window, int64_t code_bytes) {
  const int64_t row_vectors = ceil_div(window.columns.span() * window.channels * code_bytes, kVector);
  const int64_t each_row =
      80 + row_vectors * (window.rows.kernel + window.columns.kernel + 2) + 2 * window.columns.out;
  return 2 * kCommandPackets + static_cast<double>(window.batch * window.rows.out * each_row);
}

double dense_move_packets(const Graph& graph, const Node& node) {
  if (offset_as_view(graph, node)) return 0;
  StridedSource source = operator_of(node).source(graph, node);
  const int64_t size = size_of(graph.output(node).type);
  for (int64_t& stride : source.strides) stride *= size;
  source.strides.push_back(1);
  source.sizes.push_back(size);
  return copy_packets(source.strides, dense_strides(source.sizes), source.sizes);
}

double elementwise_packets(const Graph& graph, const Node& node) {
  static const std::map<Op, double> kPackets = {
      {Op::kFixedAdd, 4},    {Op::kFixedMul, 16}, {Op::kLookup, 8},        {Op::kWideAdd, 15},
      {Op::kWideLookup, 10}, {Op::kCurve, 18},    {Op::kScaleChannels, 6}, {Op::kWholeLookup, 200}};
  return kPackets.at(node.op) * (node.op == Op::kFixedMul && CodeWidths(graph, node).any() ? 1.4 : 1);
}

double dense_elementwise_packets(const Graph& graph, const Node& node) {
  const Shape& shape = graph.output(node).shape;
  const auto codes = static_cast<double>(element_count(shape));
  double packets = codes / kVector * elementwise_packets(graph, node);
  // An operand is spread a pixel at a time.
  for (const ValueId id : data_inputs(node)) {
    if (graph.values[id].shape != shape)
      packets += std::max(4 * codes / kVector, 5 * codes / static_cast<double>(shape.back()));
  }
  return packets;
}

}  // namespace staffa::hexagon
