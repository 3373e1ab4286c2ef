// The element-wise operators and the pools on planes.
#include <algorithm>

#include "backends/hexagon/estimates.h"
#include "backends/hexagon/planar/planar_windows.h"
#include "ops/curve.h"
#include "ops/elementwise.h"
#include "ops/pool.h"

namespace staffa::hexagon {
namespace {

// An operand has the output's shape, or else one code for each channel or for all.
dsp::Ref operand_planes(PlanarBuilder& planar, const Node& node, ValueId id) {
  ProgramBuilder& builder = planar.program();
  const Value& value = builder.graph().values[id];
  if (value.shape == builder.graph().output(node).shape) return planar.planes_of(id).start;
  PlanarTensor outline = planar.plan().outline_of(node.outputs[0]);
  outline.code_bytes = size_of(value.type);
  const dsp::Ref codes = broadcast(builder, id, {element_count(value.shape)}, {outline.channels});
  const PlanarTensor spread = planar.scratch(outline);
  builder.emit(dsp::PlanarSpread{codes, spread.codes()});
  return spread.start;
}

void write_elementwise(PlanarBuilder& planar, const Node& node) {
  Elements all{};
  for (size_t i = 0; i < data_inputs(node).size(); ++i)
    all.inputs[i] = operand_planes(planar, node, node.inputs[i]);
  const PlanarTensor output = planar.place_output(node);
  all.output = output.start;
  all.count = narrow(output.channels * output.plane_pixels());
  planar.program().emit(elementwise_writer(planar.program(), node)(all));
}

// An 8-bit product with a constant for each channel, such as PRelu, depends on one code. So it is a table.
bool is_table_for_each_channel(const Graph& graph, const Node& node) {
  return node.op == Op::kFixedMul && !CodeWidths(graph, node).any() && graph.input(node, 1).constant &&
         graph.input(node, 0).shape == graph.output(node).shape &&
         graph.input(node, 1).shape != graph.output(node).shape;
}

void write_tables(PlanarBuilder& planar, const Node& node) {
  constexpr size_t kCodes = 256;
  const auto& multiply = node.parameters.as<FixedMul>();
  const auto factors = planar.program().graph().input(node, 1).constant.value().elements<uint8_t>();
  dsp::PlanarLookup command{.input = planar.planes_of(node.inputs[0]).codes(),
                            .output = planar.place_output(node).start};
  const auto tables = planar.program().add_constant_for<uint8_t>(command, command.tables);
  for (size_t i = 0; i < tables.size(); ++i) {
    tables[i] = static_cast<uint8_t>(
        multiply(static_cast<int32_t>(i % kCodes), factors[i / kCodes % factors.size()]));
  }
  planar.program().emit(command);
}

void write_scale(PlanarBuilder& planar, const Node& node) {
  const auto& scale = node.parameters.as<ScaleChannels>();
  dsp::PlanarScale command{.input = planar.planes_of(node.inputs[0]).codes(),
                           .output = planar.place_output(node).start,
                           .codes = to_dsp(scale.output)};
  const auto factors = planar.program().add_constant_for<dsp::PlanarScale::Factor>(command, command.factors);
  for (size_t c = 0; c < factors.size(); ++c) {
    const ScaleChannels::Factor& own = scale.factors[c % scale.factors.size()];
    factors[c] = {own.multiplier, own.offset, own.shift};
  }
  planar.program().emit(command);
}

void write_mean(PlanarBuilder& planar, const Node& node) {
  const FixedAveragePool pool = FixedAveragePool::of(planar.program().graph(), node);
  const PlanarTensor input = planar.planes_of(node.inputs[0]);
  const PlanarBuilder::Mask mask = planar.mask_of(input, 0);
  planar.program().emit(
      dsp::PlanarMean{.input = input.codes(),
                      .mask = mask.start,
                      .mask_vectors = mask.vectors,
                      .zero_sum = static_cast<int32_t>(pool.window.taps() * pool.input_zero_point),
                      .rescale = to_dsp(pool.rescale[0]),
                      .codes = to_dsp(pool.output),
                      .output = planar.program().place_output(node)});
}

}  // namespace

PlanarOption elementwise_on_planes(const Graph& graph, const Node& node) {
  constexpr double kPlanePackets = 8;
  const Shape& shape = graph.output(node).shape;
  const PlanarTensor output = PlanarTensor::of(graph.output(node), 1);
  const bool scales = node.op == Op::kScaleChannels;
  const auto vectors = static_cast<double>(output.channels * output.plane_pixels()) / kVector;
  const auto planes = static_cast<double>(output.channels);
  PlanarOption option{.packets = kCommandPackets + vectors * elementwise_packets(graph, node) +
                                 (scales ? planes * kPlanePackets : 0),
                      .dense_packets = kCommandPackets + dense_elementwise_packets(graph, node),
                      .compile = [&node, scales](PlanarBuilder& planar) {
                        (scales ? write_scale : write_elementwise)(planar, node);
                      }};
  for (const ValueId id : data_inputs(node)) {
    const Value& value = graph.values[id];
    if (!value.holds_codes()) return {};
    option.reads_planes.push_back(value.shape == shape);
    if (value.shape == shape) continue;
    const int64_t count = element_count(value.shape);
    if (count != 1 && (count != shape.back() || count != value.shape.back())) return {};
    option.packets +=
        kCommandPackets + planes * kPlanePackets + vectors * static_cast<double>(size_of(value.type));
  }
  if (is_table_for_each_channel(graph, node)) {
    option.packets = kCommandPackets + 9 * vectors + planes * kPlanePackets;
    option.compile = [&node](PlanarBuilder& planar) { write_tables(planar, node); };
  }
  return option;
}

PlanarOption max_pool_on_planes(const Graph& graph, const Node& node) {
  const Window window = pool_window(graph, node);
  const WindowAxis& columns = window.columns;
  if (!window.channels_last || columns.stride > 2 || columns.dilation > 1 ||
      columns.kernel > dsp::PlanarPool::kWidest)
    return {};
  // No code is below 0, so padding with it never wins.
  const auto walk = [=](const PlanarTensor& input, const PlanarTensor& output) {
    return PlanarWalk{input, window.rows, window.columns, PlanarRows::of(output), window.columns.kernel};
  };
  const int64_t gap = gap_for(columns);
  return {.packets = pool_packets(
              walk(PlanarTensor::of(graph.input(node, 0), gap), PlanarTensor::of(graph.output(node), gap))),
          .dense_packets = dense_max_pool_packets(window, size_of(graph.output(node).type)),
          .reads_planes = {true},
          .input_gap = gap,
          .compile = [&node, walk](PlanarBuilder& planar) {
            const PlanarTensor input = planar.planes_of(node.inputs[0]);
            planar.program().emit(pool_over(planar, walk(input, planar.place_output(node))));
          }};
}

// Only that of a whole image.
PlanarOption average_on_planes(const Graph& graph, const Node& node) {
  const FixedAveragePool pool = FixedAveragePool::of(graph, node);
  const Window& window = pool.window;
  const auto is_whole = [](const WindowAxis& axis) {
    return axis.out == 1 && axis.kernel == axis.in && axis.pad_begin == 0 && axis.dilation == 1;
  };
  if (!window.channels_last || pool.drop != 0 || !is_whole(window.rows) || !is_whole(window.columns))
    return {};
  const PlanarTensor input = PlanarTensor::of(graph.input(node, 0), 1);
  return {.packets = 2 * kCommandPackets + static_cast<double>(2 * input.vectors() + 6 * input.channels),
          .dense_packets =
              kCommandPackets +
              3 * static_cast<double>(window.taps() * ceil_div(window.channels * input.code_bytes, kVector)),
          .reads_planes = {true},
          .writes_dense = true,
          .compile = [&node](PlanarBuilder& planar) { write_mean(planar, node); }};
}

}  // namespace staffa::hexagon
