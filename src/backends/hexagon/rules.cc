#include "backends/hexagon/rules.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/strided.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"

#include "ops/pool.h"

namespace staffa::hexagon {
namespace {

using dsp::Opcode;

uint32_t output_count(const ProgramBuilder& builder, const Node& node) {
  return narrow(builder.graph().output(node).bytes());
}

// The place of a value, copied out to `wanted` if its own `shape` only broadcasts to that.
dsp::Ref broadcast(ProgramBuilder& builder, ValueId id, const Shape& shape, const Shape& wanted) {
  if (element_count(shape) == element_count(wanted)) return builder.place_of(id);
  const dsp::Ref copy = builder.scratch(element_count(wanted));
  builder.emit_copy(builder.place_of(id), broadcast_strides(shape, wanted), copy, dense_strides(wanted),
                    wanted);
  return copy;
}

void compile_move(ProgramBuilder& builder, const Node& node) {
  if (const std::optional<int64_t> offset = offset_as_view(builder.graph(), node)) {
    return builder.alias_output(node, *offset);
  }
  const StridedSource source = operator_of(node).source(builder.graph(), node);
  const dsp::Ref input = builder.place_of(node.inputs[0]) + narrow(source.offset);
  builder.emit_copy(input, source.strides, builder.place_output(node), dense_strides(source.sizes),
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
  const dsp::Windows windows = valid_windows(builder, node, pool_window(builder.graph(), node), 0);
  builder.emit(
      {.opcode = Opcode::kMaxPool,
       .max_pool = {windows, builder.place_output(node),
                    builder.fast_memory(2 * row_memory(builder, windows, dsp::MaxPool::kExtraRowVectors) /
                                        builder.workers())}});
}

void compile_average_pool(ProgramBuilder& builder, const Node& node) {
  const FixedAveragePool pool = FixedAveragePool::of(builder.graph(), node);
  const Window& window = pool.window;
  const auto is_the_first = [&](const Rescale& rescale) {
    return rescale.multiplier == pool.rescale[0].multiplier && rescale.shift == pool.rescale[0].shift;
  };
  if (window.columns.out > 1 && std::ranges::all_of(pool.rescale, is_the_first)) {
    return compile_depthwise(
        builder, node,
        {window, std::vector<int32_t>(window.channels * window.taps(), 1),
         std::vector<int32_t>(window.channels), std::vector(window.channels, pool.rescale[0]),
         pool.input_zero_point, pool.output});
  }
  const dsp::Windows windows = valid_windows(builder, node, pool.window, pool.input_zero_point);
  builder.emit({.opcode = Opcode::kAveragePool,
                .average_pool = {windows, builder.add_constant(std::as_bytes(pool.rescale)),
                                 builder.place_output(node), pool.input_zero_point, to_dsp(pool.output)}});
}

dsp::Ref operand_like_output(ProgramBuilder& builder, const Node& node, size_t index) {
  return broadcast(builder, node.inputs[index], builder.graph().input(node, index).shape,
                   builder.graph().output(node).shape);
}

void compile_add(ProgramBuilder& builder, const Node& node) {
  builder.emit({.opcode = Opcode::kAdd,
                .add = {operand_like_output(builder, node, 0), operand_like_output(builder, node, 1),
                        builder.place_output(node), output_count(builder, node),
                        to_dsp(FixedAdd::of(builder.graph(), node))}});
}

void compile_multiply(ProgramBuilder& builder, const Node& node) {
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

void compile_matmul(ProgramBuilder& builder, const Node& node) {
  const FixedMatMul matmul = FixedMatMul::of(builder.graph(), node);
  const MatMulShape& shape = matmul.shape;
  // Each matrix is taken as one last axis, and the batch axes broadcast.
  const auto operand = [&](size_t index, int64_t matrix) {
    Shape own = batch_axes(builder.graph().input(node, index).shape);
    Shape wanted = shape.batch;
    own.push_back(matrix);
    wanted.push_back(matrix);
    return broadcast(builder, node.inputs[index], own, wanted);
  };
  builder.emit({.opcode = Opcode::kMatMul,
                .matmul = {operand(0, shape.rows * shape.depth), operand(1, shape.depth * shape.columns),
                           builder.place_output(node), narrow(element_count(shape.batch)), narrow(shape.rows),
                           narrow(shape.depth), narrow(shape.columns), matmul.a_zero_point,
                           matmul.b_zero_point, to_dsp(matmul.rescale), to_dsp(matmul.output)}});
}

}  // namespace

Rule find_rule(const Node& node) {
  static const std::map<std::string_view, Rule> kRules = {
      {"Concat", compile_concat},
      {"FixedAdd", compile_add},
      {"FixedAveragePool", compile_average_pool},
      {"FixedConv", compile_conv},
      {"FixedMatMul", compile_matmul},
      {"FixedMul", compile_multiply},
      {"FixedResample", compile_resample},
      {"FixedSoftmax", compile_softmax},
      {"Gather", compile_gather},
      {"TopIndices", compile_arg_max},
      {"Lookup", compile_lookup},
      {"MaxPool", compile_max_pool},
  };
  if (operator_of(node).is_alias || operator_of(node).source != nullptr) return compile_move;
  const auto rule = kRules.find(node.op);
  return rule != kRules.end() ? rule->second : nullptr;
}

}  // namespace staffa::hexagon
