#include "backends/cpu/element_kernel.h"

#include "backends/cpu/folds.h"
#include "base/arithmetic.h"
#include "ops/elementwise.h"
#include "ops/pairs.h"
#include "ops/unary.h"
#include "ops/wide.h"

namespace staffa::cpu {
namespace {

template <typename Settings>
ElementKernel with_settings(BlockKernel kernel, Settings settings, bool is_binary = false) {
  return {kernel, std::make_shared<const Settings>(std::move(settings)), is_binary};
}

std::optional<ElementKernel> on_floats(const Node& node, BlockKernel kernel) {
  if (is_one_of(node.op, Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kPRelu))
    return with_settings(kernel, FloatSettings{.clamp = node.clamp()}, true);
  if (node.inputs.size() != 1) return std::nullopt;
  if (node.op == Op::kClip) return with_settings(kernel, FloatSettings{node.clamp().low, node.clamp().high});
  const BoundUnary function = BoundUnary::of(node);
  return with_settings(kernel, FloatSettings{function.alpha, function.beta});
}

ElementKernel on_bytes(const Microkernels& kernels, const auto& function) {
  ByteTable table{};
  for (int32_t code = 0; code <= UINT8_MAX; ++code) {
    table.words[code] = static_cast<uint16_t>(function(code));
    table.bytes[code] = static_cast<uint8_t>(table.words[code]);
    table.high_bytes[code] = static_cast<uint8_t>(table.words[code] >> 8);
  }
  return with_settings(kernels.find_code_function(Op::kLookup), table);
}

CurveColumns columns_of(const Curve& curve) {
  CurveColumns made{.curve = curve};
  for (size_t segment = 0; segment < curve.segments.size(); ++segment) {
    const auto& [base, terms] = curve.segments[segment];
    for (size_t i = 0; i < terms.size(); ++i) made.columns[i][segment] = terms[i];
    made.columns.back()[segment] = base;
  }
  const int64_t longest = ceil_div(int64_t{UINT16_MAX} << curve.slope_bits, std::max(curve.slope, 1));
  made.longest_rise = static_cast<int32_t>(std::min<int64_t>(longest, UINT16_MAX));
  return made;
}

ChannelFactors factors_of(const ScaleChannels& scale) {
  const auto listed = [&](int32_t ScaleChannels::Factor::* member) {
    return fold_table(std::ssize(scale.factors), [&](int64_t c) { return scale.factors[c].*member; });
  };
  return {listed(&ScaleChannels::Factor::multiplier), listed(&ScaleChannels::Factor::offset),
          listed(&ScaleChannels::Factor::shift), scale.output};
}

CodeSettings code_settings(const Value& codes) {
  return {encoding_of(codes).scale(), OutputCodes::of(encoding_of(codes), {})};
}

}  // namespace

std::optional<ElementKernel> ElementKernel::of(const Graph& graph, const Node& node,
                                               const Microkernels& kernels) {
  const Type type = graph.output(node).type;
  if (const BlockKernel kernel = kernels.find_float_kernel(node.op))
    return type == Type::kFloat32 ? on_floats(node, kernel) : std::nullopt;
  const auto pairwise = [&](auto settings) {
    return with_settings(kernels.find_code_arithmetic(node.op), settings, true);
  };
  const auto unary = [&](auto settings) {
    return with_settings(kernels.find_code_function(node.op), std::move(settings));
  };
  const auto function = [&](const auto& on_code, const auto& make_settings) {
    return CodeWidths(graph, node).inputs[0] ? unary(make_settings(on_code)) : on_bytes(kernels, on_code);
  };
  const auto& p = node.parameters;
  switch (node.op) {
    case Op::kFixedAdd:
      return pairwise(p.as<FixedAdd>());
    case Op::kWideAdd:
      return pairwise(p.as<WideAdd>());
    case Op::kFixedMul:
      return pairwise(p.as<FixedMul>());
    case Op::kFixedDiv:
      return pairwise(p.as<FixedDiv>());
    case Op::kFixedCompare:
      return pairwise(p.as<FixedCompare>());
    case Op::kMax:
    case Op::kMin:
      return type == Type::kUint8 || type == Type::kUint16 ? std::optional(pairwise(0)) : std::nullopt;
    case Op::kLookup:
      return on_bytes(kernels, [&](int32_t code) { return p.as<Lookup>().table[code]; });
    case Op::kWideLookup:
      return function(p.as<WideLookup>(), std::identity());
    case Op::kWholeLookup:
      return function(p.as<WholeLookup>(), std::identity());
    case Op::kCurve:
      return function(p.as<Curve>(), columns_of);
    case Op::kScaleChannels:
      return unary(factors_of(p.as<ScaleChannels>()));
    case Op::kQuantize:
      return unary(code_settings(graph.output(node)));
    case Op::kDequantize:
      return unary(code_settings(graph.input(node, 0)));
    default:
      return std::nullopt;
  }
}

}  // namespace staffa::cpu
