// The operators that work along one axis. Their kernels want many elements after that axis, to fill the
// lanes.
#include "backends/hexagon/rules.h"
#include "ops/normalization.h"

namespace staffa::hexagon {
namespace {

using dsp::Opcode;

dsp::Lines lines_at(dsp::Ref input, const AxisSplit& split) {
  return {input, narrow(split.outer), narrow(split.length), narrow(split.inner)};
}

dsp::Lines lines_of(ProgramBuilder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  return lines_at(builder.place_of(node.inputs[0]),
                  AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node)));
}

// The same lines in another order in memory: all side by side, or else each in one piece.
class Regrouping {
 public:
  Regrouping(const AxisSplit& given, bool side_by_side)
      : shape_{given.outer, given.length, given.inner},
        strides_(side_by_side ? Shape{given.inner, given.lines(), 1}
                              : Shape{given.length * given.inner, 1, given.length}),
        split_(side_by_side ? AxisSplit{1, given.length, given.lines()}
                            : AxisSplit{given.lines(), given.length, 1}) {}

  dsp::Lines copy_in(ProgramBuilder& builder, dsp::Ref input) const {
    const dsp::Ref copy = builder.scratch(element_count(shape_));
    builder.emit_copy(input, dense_strides(shape_), copy, strides_, shape_);
    return lines_at(copy, split_);
  }
  void copy_back(ProgramBuilder& builder, dsp::Ref from, dsp::Ref to) const {
    builder.emit_copy(from, strides_, to, dense_strides(shape_), shape_);
  }

 private:
  Shape shape_;
  Shape strides_;
  AxisSplit split_;
};

bool leaves_lanes_empty(const AxisSplit& split) {
  return split.outer > 1 && split.inner < dsp::kVectorBytes / 2;
}

}  // namespace

void compile_softmax(ProgramBuilder& builder, const Node& node) {
  const FixedSoftmax softmax = FixedSoftmax::of(builder.graph(), node);
  const AxisSplit& split = softmax.split;
  const dsp::Ref input = builder.place_of(node.inputs[0]);
  const dsp::Ref output = builder.place_output(node);
  dsp::Softmax command{.lines = lines_at(input, split),
                       .output = output,
                       .numerator_low = static_cast<uint32_t>(softmax.numerator),
                       .numerator_high = static_cast<uint32_t>(softmax.numerator >> 32),
                       .codes = to_dsp(softmax.output)};
  const auto planes =
      builder.add_constant<uint8_t>(dsp::Softmax::kPlanes * std::ssize(softmax.exp), command.exp);
  for (size_t i = 0; i < planes.size(); ++i) {
    planes[i] = static_cast<uint8_t>(softmax.exp[i % 256] >> (i / 256 * 8));
  }

  const bool is_short = split.length <= dsp::Softmax::kMostAcross;
  if (is_short ? !leaves_lanes_empty(split) : split.inner == 1) {
    return builder.emit({.opcode = Opcode::kSoftmax, .softmax = command});
  }
  const Regrouping regrouping(split, is_short);
  command.lines = regrouping.copy_in(builder, input);
  command.output = builder.scratch(split.lines() * split.length);
  builder.emit({.opcode = Opcode::kSoftmax, .softmax = command});
  regrouping.copy_back(builder, command.output, output);
}

void compile_arg_max(ProgramBuilder& builder, const Node& node) {
  dsp::Lines lines = lines_of(builder, node);
  const AxisSplit split{lines.outer, lines.length, lines.inner};
  if (leaves_lanes_empty(split)) lines = Regrouping(split, true).copy_in(builder, lines.input);
  builder.emit({.opcode = Opcode::kArgMax,
                .arg_max = {lines, builder.place_output(node), !node.attributes.flag("largest"),
                            node.attributes.flag("prefer_last")}});
}

void compile_gather(ProgramBuilder& builder, const Node& node) {
  const uint32_t count = narrow(element_count(builder.graph().input(node, 1).shape));
  builder.emit({.opcode = Opcode::kGather,
                .gather = {lines_of(builder, node), builder.place_of(node.inputs[1]), count,
                           builder.place_output(node)}});
}

void compile_resample(ProgramBuilder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const auto& sources = node.attributes.get<Tensor>("sources");
  const auto weights = lowered_table<int16_t>(node, "weights");
  const dsp::Ref output = builder.place_output(node);
  dsp::Resample command{.lines = lines_of(builder, node),
                        .positions = narrow(sources.shape()[0]),
                        .taps = narrow(sources.shape()[1]),
                        .output = output,
                        .input_zero_point = encoding_of(graph.input(node, 0)).zero_point(),
                        .rescale = to_dsp(lowered_table<Rescale>(node, "rescale")[0]),
                        .codes = to_dsp(OutputCodes::of(graph, node))};
  const auto table = builder.add_constant<dsp::Resample::Tap>(sources.count(), command.table);
  for (size_t i = 0; i < table.size(); ++i) {
    table[i] = {static_cast<uint16_t>(sources.elements<int64_t>()[i]), weights[i]};
  }

  const AxisSplit split{command.lines.outer, command.lines.length, command.lines.inner};
  if (!leaves_lanes_empty(split)) return builder.emit({.opcode = Opcode::kResample, .resample = command});
  command.lines = Regrouping(split, true).copy_in(builder, command.lines.input);
  command.output = builder.scratch(split.lines() * command.positions);
  builder.emit({.opcode = Opcode::kResample, .resample = command});
  Regrouping({split.outer, command.positions, split.inner}, true).copy_back(builder, command.output, output);
}

}  // namespace staffa::hexagon
