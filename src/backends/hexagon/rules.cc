#include "backends/hexagon/rules.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "backends/hexagon/user_rule.h"
#include "base/strided.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/pool.h"

namespace staffa::hexagon {
namespace {

using dsp::Opcode;

uint32_t output_count(const ProgramBuilder& builder, const Node& node) {
  return narrow(builder.graph().output(node).bytes());
}

void compile_move(ProgramBuilder& builder, const Node& node) {
  if (const std::optional<int64_t> offset = offset_as_view(builder.graph(), node)) {
    return builder.alias_output(node, *offset);
  }
  const StridedSource source = operator_of(node).source(builder.graph(), node);
  const Type type = builder.graph().output(node).type;
  const dsp::Ref input = builder.place_of(node.inputs[0]) + narrow(source.offset * size_of(type));
  builder.copy_codes(type, input, source.strides, builder.place_output(node), dense_strides(source.sizes),
                     source.sizes);
}

void compile_concat(ProgramBuilder& builder, const Node& node) {
  const ConcatRows concat = ConcatRows::of(builder.graph(), node);
  auto [output, pitch] =
      builder.place_rows(node, std::reduce(concat.row_bytes.begin(), concat.row_bytes.end()));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const int64_t bytes = concat.row_bytes[i];
    if (!builder.lies_in_its_concat(node.inputs[i])) {
      builder.emit_copy(builder.place_of(node.inputs[i]), {bytes, 1}, output, {pitch, 1},
                        {concat.rows, bytes});
    }
    output = output + narrow(bytes);
  }
}

void compile_max_pool(ProgramBuilder& builder, const Node& node) {
  // No code is below 0, so padding with it never wins.
  dsp::Windows windows = valid_windows(builder, node, pool_window(builder.graph(), node), 0);
  const bool is_wide = CodeWidths(builder.graph(), node).output;
  windows.channels *= dsp::code_bytes(is_wide);
  builder.emit(
      {.opcode = Opcode::kMaxPool,
       .max_pool = {windows, builder.place_output(node),
                    builder.fast_memory(2 * row_memory(builder, windows, dsp::MaxPool::kExtraRowVectors) /
                                        builder.workers()),
                    is_wide}});
}

void compile_average_pool(ProgramBuilder& builder, const Node& node) {
  const FixedAveragePool pool = FixedAveragePool::of(builder.graph(), node);
  const Window& window = pool.window;
  const auto is_the_first = [&](const Rescale& rescale) {
    return rescale.multiplier == pool.rescale[0].multiplier && rescale.shift == pool.rescale[0].shift;
  };
  const CodeWidths widths(builder.graph(), node);
  if (!widths.any() && window.columns.out > 1 && std::ranges::all_of(pool.rescale, is_the_first)) {
    return compile_depthwise(
        builder, node,
        {window, std::vector<int32_t>(window.channels * window.taps(), 1),
         std::vector<int32_t>(window.channels), std::vector(window.channels, pool.rescale[0]),
         pool.input_zero_point, pool.output});
  }
  const dsp::Windows windows = valid_windows(builder, node, pool.window, pool.input_zero_point);
  builder.emit({.opcode = Opcode::kAveragePool,
                .average_pool = {windows, builder.add_constant(std::as_bytes(pool.rescale)),
                                 builder.place_output(node), pool.input_zero_point, to_dsp(pool.output),
                                 widths.inputs[0], narrow(pool.drop)}});
}

void compile_add(ProgramBuilder& builder, const Node& node) {
  builder.emit({.opcode = Opcode::kAdd,
                .add = {operand_like_output(builder, node, 0), operand_like_output(builder, node, 1),
                        builder.place_output(node), output_count(builder, node),
                        to_dsp(FixedAdd::of(builder.graph(), node))}});
}

void compile_multiply(ProgramBuilder& builder, const Node& node) {
  if (CodeWidths(builder.graph(), node).any()) return compile_wide_multiply(builder, node);
  const FixedMul mul = FixedMul::of(builder.graph(), node);
  builder.emit({.opcode = Opcode::kMultiply,
                .multiply = {operand_like_output(builder, node, 0), operand_like_output(builder, node, 1),
                             builder.place_output(node), output_count(builder, node), mul.a_zero_point,
                             mul.b_zero_point, to_dsp(mul.rescale), mul.positive.has_value(),
                             to_dsp(mul.positive.value_or(mul.rescale)), to_dsp(mul.output)}});
}

void compile_lookup(ProgramBuilder& builder, const Node& node) {
  builder.emit({.opcode = Opcode::kLookup,
                .lookup = {builder.place_of(node.inputs[0]),
                           builder.add_constant(lowered_table<std::byte>(node, "table")),
                           builder.place_output(node), output_count(builder, node)}});
}

}  // namespace

dsp::Ref broadcast(ProgramBuilder& builder, ValueId id, const Shape& shape, const Shape& wanted) {
  if (element_count(shape) == element_count(wanted)) return builder.place_of(id);
  const Type type = builder.graph().values[id].type;
  const dsp::Ref copy = builder.scratch(byte_count(type, wanted));
  builder.copy_codes(type, builder.place_of(id), broadcast_strides(shape, wanted), copy,
                     dense_strides(wanted), wanted);
  return copy;
}

dsp::Ref operand_like_output(ProgramBuilder& builder, const Node& node, size_t index) {
  return broadcast(builder, node.inputs[index], builder.graph().input(node, index).shape,
                   builder.graph().output(node).shape);
}

Rule find_rule(const Node& node) {
  static const std::map<std::string_view, Rule> kRules = {
      {"Concat", compile_concat},
      {"Curve", compile_curve},
      {"Dequantize", compile_floats},
      {"Quantize", compile_floats},
      {"FixedAdd", compile_add},
      {"FixedAveragePool", compile_average_pool},
      {"FixedConv", compile_conv},
      {"FixedLayerNorm", compile_layer_norm},
      {"FixedMatMul", compile_matmul},
      {"FixedMul", compile_multiply},
      {"FixedResample", compile_resample},
      {"FixedSoftmax", compile_softmax},
      {"Gather", compile_gather},
      {"TopIndices", compile_arg_max},
      {"Lookup", compile_lookup},
      {"MaxPool", compile_max_pool},
      {"ScaleChannels", compile_scale_channels},
      {"WholeLookup", compile_whole_lookup},
      {"WideAdd", compile_wide_add},
      {"WideLookup", compile_wide_lookup},
      {"WideSoftmax", compile_wide_softmax},
  };
  if (operator_of(node).is_alias || operator_of(node).source != nullptr) return compile_move;
  const auto rule = kRules.find(node.op);
  return rule != kRules.end() ? rule->second : nullptr;
}

}  // namespace staffa::hexagon
