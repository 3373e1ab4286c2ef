// The table of rules, and those for element-wise operators and copies.
#include "backends/opencl/rules.h"

#include <algorithm>
#include <bit>

#include "ops/unary.h"

namespace staffa::opencl {
namespace {

int64_t result_count(const Builder& builder, const Node& node) {
  return element_count(builder.graph().output(node).shape);
}

void add_elementwise(Builder& builder, const Node& node) {
  builder.launch_elementwise(builder.finish(node), result_count(builder, node));
}

void add_strided_copy(Builder& builder, const Node& node) {
  const StridedSource source = operator_of(node).source(builder.graph(), node);
  Finish finish = builder.finish(node);
  finish.prepend({"Identity", {Places(builder.input(node, 0), source.sizes, source.strides, source.offset)}});
  builder.launch_elementwise(finish, result_count(builder, node));
}

void add_concat(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const size_t axis = axis_of(graph, node);
  const AxisSplit whole = AxisSplit::around(graph.output(node).shape, axis);
  const TensorId output = builder.output(node);
  int64_t offset = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const int64_t row = graph.input(node, i).shape[axis] * whole.inner;
    if (row == 0) continue;
    Finish copy(Places(output, {whole.outer, row}, {whole.length * whole.inner, 1}, offset));
    copy.append({"Identity", {Places::dense(builder.input(node, i), whole.outer * row)}});
    builder.launch_elementwise(copy, whole.outer * row);
    offset += row;
  }
}

AxisSplit input_split(const Builder& builder, const Node& node) {
  return AxisSplit::around(builder.graph().input(node, 0).shape, axis_of(builder.graph(), node));
}

void add_resample(Builder& builder, const Node& node) {
  const auto& p = node.parameters.as<ResampleParameters>();
  const Shape table = {p.positions(), p.taps};
  const TensorId x = builder.input(node, 0);
  const TensorId sources = builder.add_constant(
      Tensor::from(Type::kInt32, table, std::vector<int32_t>(p.sources.begin(), p.sources.end())));
  const TensorId shares = builder.add_constant(Tensor::from(Type::kFloat32, table, p.weights));
  launch_gather(builder, x, input_split(builder, node), p.positions(), sources, shares, builder.finish(node));
}

}  // namespace

bool is_elementwise(const Node& node) {
  return node.op == Op::kCast ||
         (operator_of(node).layout == LayoutRule::kElementwise && has_formula(node.op));
}

void append_formula(Builder& builder, Finish& finish, const Node& node, ValueId own) {
  const Value& output = builder.graph().output(node);
  const auto operand = [&](ValueId id) { return id == own ? Own() : builder.operand(id, output.shape); };
  Finish::Step step{name_of(node.op), {operand(node.inputs[0])}};
  if (node.op == Op::kCast) {
    step.formula = output.type == Type::kBool ? "IsNonzero" : "Identity";
  } else if (node.op == Op::kClip) {
    step.operands.emplace_back(node.has_input(1) ? operand(node.inputs[1]) : node.clamp().low);
    step.operands.emplace_back(node.has_input(2) ? operand(node.inputs[2]) : node.clamp().high);
  } else if (node.op == Op::kRoundToCodes) {
    const auto& [scale, low, high] = node.parameters.as<RoundingParameters>();
    step.operands.insert(step.operands.end(), {scale, static_cast<float>(low), static_cast<float>(high)});
  } else if (find_unary(node.op) != nullptr) {
    step.operands.insert(step.operands.end(), {BoundUnary::of(node).alpha, BoundUnary::of(node).beta});
  } else {
    for (const ValueId id : std::span(node.inputs).subspan(1)) step.operands.push_back(operand(id));
  }
  finish.append(std::move(step));
}

void launch_gather(Builder& builder, TensorId x, const AxisSplit& split, int64_t positions, TensorId sources,
                   std::optional<TensorId> shares, const Finish& finish) {
  const int lanes = finish.width(split.inner, builder.target().lanes);
  KernelCall call = builder.call({"gather"}, lanes);
  call.define("WEIGHTED", shares.has_value());
  const int64_t taps = builder.tensor(sources).count / positions;
  const int64_t loads = split.outer * positions * split.inner * taps;
  call.input("x", x, {loads, lanes});
  call.input("sources", sources, {loads / lanes});
  if (shares) call.input("shares", *shares, {loads / lanes});
  call.number("taps", taps);
  call.axis("positions", positions);
  call.number("length", split.length);
  call.number("inner", split.inner);
  finish.write(call, lanes);
  builder.launch(std::move(call), split.inner / lanes, split.outer * positions);
}

int64_t taps_inside(const WindowAxis& axis) {
  int64_t taps = 0;
  for (int64_t position = 0; position < axis.out; ++position) taps += axis.count_taps(position, false);
  return taps;
}

int largest_team(const Target& target, int64_t most) {
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(most, 1, target.wave))));
}

Rule find_rule(const Node& node) {
  static const Rules kRules = [] {
    Rules rules = {{Op::kConcat, add_concat}, {Op::kResample, add_resample}};
    for (const auto family : {product_rules, index_rules, line_rules, recurrent_rules, attention_rules})
      rules.merge(family());
    return rules;
  }();
  if (is_elementwise(node)) return add_elementwise;
  if (operator_of(node).source != nullptr) return add_strided_copy;
  const auto rule = kRules.find(node.op);
  return rule != kRules.end() ? rule->second : nullptr;
}

}  // namespace staffa::opencl
