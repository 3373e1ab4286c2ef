// Concats, slices, shuffles and repeats on planes. Those of channels move whole planes, or none at all.
#include <algorithm>

#include "backends/hexagon/estimates.h"
#include "backends/hexagon/planar/planar_windows.h"
#include "ops/movement.h"

namespace staffa::hexagon {
namespace {

enum PlanarAxis : uint8_t { kRowAxis = 1, kColumnAxis = 2, kChannelAxis = 3 };
using Factors = std::vector<Rearrangement::Factor>;

// A copy of rows, with windows of one tap.
PlanarWalk copy_of(const PlanarTensor& input, const PlanarRows& output) {
  return {input, {input.height, input.height}, {input.width, input.width}, output};
}

double plane_copy_packets(const PlanarTensor& tensor) {
  return kCommandPackets + 1.5 * static_cast<double>(tensor.vectors());
}

void write_concat(PlanarBuilder& planar, const Node& node, bool joins_rows) {
  const PlanarTensor whole = planar.place_output(node);
  int64_t first = 0;
  for (const ValueId id : node.inputs) {
    const PlanarTensor part = planar.planes_of(id);
    if (joins_rows) {
      planar.program().emit(pool_over(planar, copy_of(part, PlanarRows::of(whole).every(first, 1))));
    } else if (const dsp::Ref place = whole.part(first, part.channels).start; place != part.start) {
      planar.program().emit_copy(part.start, {1}, place, {1}, {part.bytes()});
    }
    first += joins_rows ? part.height : part.channels;
  }
}

// What a Rearrangement does along one axis, if it walks along no other for it.
struct AxisMove {
  static std::optional<AxisMove> of(const Rearrangement& copy, int64_t axis) {
    AxisMove move{copy.starts[axis]};
    for (const Rearrangement::Factor& factor : copy.factors) {
      if (factor.to_axis != axis || factor.size == 1) continue;
      if (factor.step < 0 || (factor.step > 0 && factor.from_axis != axis)) return std::nullopt;
      move.factors.push_back(factor);
    }
    return move;
  }

  bool is_slice() const { return factors.empty() || (factors.size() == 1 && factors[0].step == 1); }
  bool doubles() const { return !factors.empty() && factors.back().size == 2 && factors.back().step == 0; }

  // As windows of one tap, each of which is written twice if it `doubles`.
  std::optional<WindowAxis> windows(int64_t size) const {
    const size_t walks = factors.size() - (doubles() ? 1 : 0);
    if (walks == 0) return WindowAxis{.in = size, .pad_begin = -start};
    if (walks > 1 || factors[0].step == 0) return std::nullopt;
    return WindowAxis{.in = size, .out = factors[0].size, .stride = factors[0].step, .pad_begin = -start};
  }

  int64_t start;
  Factors factors;
};

PlanarOption channel_move(const Graph& graph, const Node& node, const AxisMove& channels) {
  const PlanarTensor likely = PlanarTensor::of(graph.output(node), 1);
  return {.packets =
              channels.is_slice() ? 0 : plane_copy_packets(likely) + 4 * static_cast<double>(likely.channels),
          .is_view = channels.is_slice(),
          .compile = [&node, channels, count = likely.channels](PlanarBuilder& planar) {
            const PlanarTensor input = planar.planes_of(node.inputs[0]).part(channels.start, count);
            if (channels.is_slice()) return planar.alias_output(node, input);
            Shape shape;
            Shape strides;
            for (const Rearrangement::Factor& factor : channels.factors) {
              shape.push_back(factor.size);
              strides.push_back(factor.step * input.plane_bytes());
            }
            shape.push_back(input.plane_bytes());
            strides.push_back(1);
            planar.program().emit_copy(input.start, strides, planar.place_output(node).start,
                                       dense_strides(shape), shape);
          }};
}

PlanarOption pixel_move(const Graph& graph, const Node& node, const AxisMove& down, const AxisMove& across,
                        int64_t first_channel) {
  const Shape& shape = graph.input(node, 0).shape;
  const std::optional<WindowAxis> rows = down.windows(shape[kRowAxis]);
  const std::optional<WindowAxis> columns = across.windows(shape[kColumnAxis]);
  if (!rows || !columns || columns->stride > (across.doubles() ? 1 : 2)) return {};
  const int64_t repeats = down.doubles() ? 2 : 1;
  const auto walk = [=, rows = *rows, columns = *columns, doubles = across.doubles()](
                        const PlanarTensor& input, const PlanarTensor& output, int64_t repeat) {
    return PlanarWalk{.input = input.part(first_channel, output.channels),
                      .rows = rows,
                      .columns = columns,
                      .output = PlanarRows::of(output).every(repeat, repeats),
                      .doubles_columns = doubles,
                      .skips_rows = repeats > 1};
  };
  return {.packets =
              static_cast<double>(repeats) * pool_packets(walk(PlanarTensor::of(graph.input(node, 0), 1),
                                                               PlanarTensor::of(graph.output(node), 1), 0)),
          .compile = [&node, walk, repeats](PlanarBuilder& planar) {
            const PlanarTensor input = planar.planes_of(node.inputs[0]);
            for (int64_t repeat = 0; repeat < repeats; ++repeat)
              planar.program().emit(pool_over(planar, walk(input, planar.place_output(node), repeat)));
          }};
}

}  // namespace

PlanarOption concat_on_planes(const Graph& graph, const Node& node) {
  const size_t axis = axis_of(graph, node);
  if (axis != kRowAxis && axis != kChannelAxis) return {};
  PlanarOption option{
      .reads_planes = std::vector(node.inputs.size(), true),
      .compile = [&node, axis](PlanarBuilder& planar) { write_concat(planar, node, axis == kRowAxis); }};
  // Most parts are written in their place, in either layout, but those of a few channels slowly if it is
  // dense.
  for (const ValueId id : node.inputs) {
    const PlanarTensor part = PlanarTensor::of(graph.values[id], 1);
    option.packets +=
        axis == kRowAxis ? pool_packets(copy_of(part, PlanarRows::of(part))) : plane_copy_packets(part) / 2;
    const bool fills_vectors = axis == kRowAxis || part.channels * part.code_bytes % kVector == 0;
    option.dense_packets +=
        fills_vectors ? plane_copy_packets(part) / 2 : 3 * static_cast<double>(part.height * part.width);
  }
  return option;
}

// A dense tensor whose channels are first has planes already, but for their gaps.
PlanarOption transposition_on_planes(const Graph& graph, const Node& node) {
  const std::optional<Ints>& order = node.parameters.as<TransposeParameters>().order;
  const bool makes_planes = order == Ints{0, 2, 3, 1};
  if (!makes_planes && order != Ints{0, 3, 1, 2}) return {};
  const auto shape_of = [](const PlanarTensor& own) {
    return Shape{own.channels, own.height, own.width * own.code_bytes};
  };
  const auto strides_of = [](const PlanarTensor& own) {
    return Shape{own.plane_bytes(), own.row_pitch * own.code_bytes, 1};
  };
  const PlanarTensor likely = PlanarTensor::of(makes_planes ? graph.output(node) : graph.input(node, 0), 1);
  return {.packets = copy_packets(dense_strides(shape_of(likely)), strides_of(likely), shape_of(likely)),
          .dense_packets = dense_move_packets(graph, node),
          .reads_planes = {!makes_planes},
          .writes_dense = !makes_planes,
          .compile = [=, &node](PlanarBuilder& planar) {
            ProgramBuilder& builder = planar.program();
            const PlanarTensor planes =
                makes_planes ? planar.place_output(node) : planar.planes_of(node.inputs[0]);
            const Shape shape = shape_of(planes);
            if (makes_planes) {
              return builder.emit_copy(builder.place_of(node.inputs[0]), dense_strides(shape), planes.start,
                                       strides_of(planes), shape);
            }
            builder.emit_copy(planes.start, strides_of(planes), builder.place_result(node),
                              dense_strides(shape), shape);
          }};
}

PlanarOption move_on_planes(const Graph& graph, const Node& node) {
  const auto& copy = node.parameters.as<Rearrangement>();
  const std::optional<AxisMove> down = AxisMove::of(copy, kRowAxis);
  const std::optional<AxisMove> across = AxisMove::of(copy, kColumnAxis);
  const std::optional<AxisMove> channels = AxisMove::of(copy, kChannelAxis);
  if (!down || !across || !channels) return {};
  const Shape& input = graph.input(node, 0).shape;
  const Shape& output = graph.output(node).shape;
  const bool keeps_pixels = down->is_slice() && across->is_slice() && input[kRowAxis] == output[kRowAxis] &&
                            input[kColumnAxis] == output[kColumnAxis];
  if (!keeps_pixels && !channels->is_slice()) return {};
  PlanarOption option = keeps_pixels ? channel_move(graph, node, *channels)
                                     : pixel_move(graph, node, *down, *across, channels->start);
  if (!option.is_open()) return {};
  option.reads_planes = {true};
  option.dense_packets = dense_move_packets(graph, node);
  return option;
}

}  // namespace staffa::hexagon
