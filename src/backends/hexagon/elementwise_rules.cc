// The element-wise operators that treat all channels alike.
#include "backends/hexagon/rules.h"
#include "ops/wide.h"

namespace staffa::hexagon {
namespace {

static_assert(WideAdd::kInputShift == dsp::WideAdd::kInputShift);

// Gives a function from Elements to the operand of one input.
auto operand_of(const Graph& graph, const Node& node, size_t index) {
  return [&input = graph.input(node, index), index](const Elements& run) {
    return operand_at(run.inputs[index], input);
  };
}

ElementwiseWriter multiply_writer(const Graph& graph, const Node& node) {
  const auto& mul = node.parameters.as<FixedMul>();
  const dsp::Rescale positive = to_dsp(mul.positive.value_or(mul.rescale));
  if (CodeWidths(graph, node).any()) {
    return [&mul, positive, a = operand_of(graph, node, 0),
            b = operand_of(graph, node, 1)](const Elements& run) {
      return dsp::WideMultiply{a(run),
                               b(run),
                               run.output,
                               run.count,
                               to_dsp(mul.rescale),
                               mul.positive.has_value(),
                               positive,
                               to_dsp(mul.output)};
    };
  }
  return [&mul, positive](const Elements& run) {
    return dsp::Multiply{run.inputs[0],    run.inputs[1],     run.output,          run.count,
                         mul.a_zero_point, mul.b_zero_point,  to_dsp(mul.rescale), mul.positive.has_value(),
                         positive,         to_dsp(mul.output)};
  };
}

ElementwiseWriter wide_lookup_writer(ProgramBuilder& builder, const Node& node) {
  const auto& lookup = node.parameters.as<WideLookup>();
  dsp::WideLookup command{.input = operand_at({}, builder.graph().input(node, 0)),
                          .first = lookup.first,
                          .last = lookup.last,
                          .spacing = lookup.spacing,
                          .slopes = {to_dsp(lookup.slopes[0]), to_dsp(lookup.slopes[1])},
                          .codes = to_dsp(lookup.output)};
  const auto bytes = builder.add_constant_for<uint8_t>(command, command.knots);
  for (int32_t i = 0; i < WideLookup::kKnots; ++i) {
    const int32_t entry = command.input.is_wide != 0 ? lookup.knots[i] : lookup(i);
    bytes[i] = static_cast<uint8_t>(entry);
    bytes[WideLookup::kKnots + i] = static_cast<uint8_t>(entry >> 8);
  }
  return [command](const Elements& run) mutable {
    command.input.codes = run.inputs[0];
    command.output = run.output;
    command.count = run.count;
    return command;
  };
}

void compile_elementwise(ProgramBuilder& builder, const Node& node) {
  Elements all{.count = narrow(element_count(builder.graph().output(node).shape))};
  for (size_t i = 0; i < data_inputs(node).size(); ++i) all.inputs[i] = operand_like_output(builder, node, i);
  all.output = builder.place_output(node);
  builder.emit(elementwise_writer(builder, node)(all));
}

}  // namespace

ElementwiseWriter elementwise_writer(ProgramBuilder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  switch (node.op) {
    case Op::kFixedAdd:
      return [sum = to_dsp(node.parameters.as<FixedAdd>())](const Elements& run) {
        return dsp::Add{run.inputs[0], run.inputs[1], run.output, run.count, sum};
      };
    case Op::kWideAdd:
      return [&add = node.parameters.as<WideAdd>(), a = operand_of(graph, node, 0),
              b = operand_of(graph, node, 1)](const Elements& run) {
        return dsp::WideAdd{a(run),           b(run),           run.output, run.count,
                            add.a_multiplier, add.b_multiplier, add.shift,  to_dsp(add.output)};
      };
    case Op::kFixedMul:
      return multiply_writer(graph, node);
    case Op::kLookup:
      return [table = builder.add_constant(std::as_bytes(std::span(node.parameters.as<Lookup>().table)))](
                 const Elements& run) { return dsp::Lookup{run.inputs[0], table, run.output, run.count}; };
    case Op::kWideLookup:
      return wide_lookup_writer(builder, node);
    case Op::kCurve:
    case Op::kWholeLookup:
      return curve_writer(builder, node);
    default:
      fail(Status::kInternal, "it is not element-wise");
  }
}

Rules elementwise_rules() {
  return {{Op::kFixedAdd, compile_elementwise}, {Op::kFixedMul, compile_elementwise},
          {Op::kLookup, compile_elementwise},   {Op::kWholeLookup, compile_elementwise},
          {Op::kWideAdd, compile_elementwise},  {Op::kWideLookup, compile_elementwise}};
}

}  // namespace staffa::hexagon
