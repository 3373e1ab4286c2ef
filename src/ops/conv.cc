#include "ops/conv.h"

#include "ops/block_product.h"
#include "ops/conv_expansions.h"
#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_conv(const Graph& graph, const Node& node) {
  require_float(graph.input(node, 0));
  require_float(graph.input(node, 1));
  const ConvShape shape = ConvShape::of(graph, node);
  if (node.has_input(2)) {
    const Value& bias = graph.input(node, 2);
    require_float(bias);
    require(bias.shape == Shape{shape.outputs}, "its bias needs shape [", shape.outputs, "], but has ",
            bias.shape);
  }
  return {{Type::kFloat32, shape.window.output_shape(shape.outputs)}};
}

// Calls `visit(input index, weight index)` for each product in one output. Padding is zero, so it has none.
template <typename Visit>
void for_each_product(const ConvShape& shape, int64_t n, int64_t output, int64_t y, int64_t x,
                      const Visit& visit) {
  const int64_t inputs = shape.group_inputs();
  const int64_t first_input = output / shape.group_outputs() * inputs;
  const int64_t taps = shape.window.taps();
  shape.window.for_each_tap(y, x, [&](int64_t tap, int64_t source_y, int64_t source_x) {
    const int64_t first_weight = shape.weight_index(output, 0, tap);
    for (int64_t c = 0; c < inputs; ++c) {
      visit(shape.window.input_index(n, first_input + c, source_y, source_x), first_weight + c * taps);
    }
  });
}

Kernel prepare_float(const Graph& graph, const Node& node) {
  return [shape = ConvShape::of(graph, node), clamp = node.clamp()](const Operands& operands) {
    const auto* input = operands.in<float>(0);
    const auto* weights = operands.in<float>(1);
    const auto* bias = operands.in<float>(2);
    shape.window.fill_output(
        operands.out<float>(), shape.outputs, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
          double sum = bias != nullptr ? bias[c] : 0;
          for_each_product(shape, n, c, y, x,
                           [&](int64_t i, int64_t w) { sum += double{input[i]} * weights[w]; });
          return clamp(static_cast<float>(sum));
        });
  };
}

Kernel prepare_fixed_conv(const Graph& graph, const Node& node) {
  return [conv = FixedConv::of(graph, node), widths = CodeWidths(graph, node)](const Operands& operands) {
    const CodesIn input = widths.in(operands);
    const ConvShape& shape = conv.shape;
    shape.window.fill_output(
        widths.out(operands), shape.outputs, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
          int64_t sum = 0;
          for_each_product(shape, n, c, y, x, [&](int64_t i, int64_t w) {
            sum += int64_t{input[i] - conv.input_zero_point} * conv.weights.steps(c, w);
            if (conv.skips_low_bytes()) {
              sum -=
                  int64_t{input[i] % 256 - conv.input_zero_point % 256} * conv.weights.plane_steps(0, c, w);
            }
          });
          return conv.code(c, sum);
        });
  };
}

int64_t conv_depth(const Graph& graph, const Node& node) { return ConvShape::of(graph, node).depth(); }

}  // namespace

Value real_weights(const Graph& graph, const Node& node) {
  if (node.op != Op::kBlockMatMul) return graph.input(node, 1);
  const Tensor widened = BlockWeights(graph, node).widened();
  return {.name = graph.input(node, 1).name, .shape = widened.shape(), .constant = widened};
}

size_t bias_input(const Node& node) { return node.op == Op::kBlockMatMul ? kBlockBiasInput : 2; }

ConvShape ConvShape::of(const Graph& graph, const Node& node) {
  const Shape& input = graph.input(node, 0).shape;
  if (const auto* blocks = node.parameters.find<BlockMatMulParameters>())
    return {Window::pointwise(input, {.channels_last = true}), blocks->rows};
  const Shape& weights = graph.input(node, 1).shape;
  require(weights.size() >= 2 && element_count(weights) > 0, "its weights have shape ", weights);
  const auto& p = node.parameters.as<ConvParameters>();
  const int64_t rank = p.rank.value_or(std::ssize(input));
  require(std::ssize(input) == rank, "its input needs ", rank, " dimensions, but has shape ", input);

  const Shape kernel(weights.begin() + 2, weights.end());
  require(p.kernel.empty() || p.kernel == kernel, "'kernel_shape' is ", p.kernel,
          ", but its weights have shape ", weights);
  ConvShape shape{.window = kernel.empty() ? Window::pointwise(input, p) : Window::sliding(input, p, kernel),
                  .outputs = weights[0],
                  .groups = p.groups};
  require(shape.groups > 0 && shape.outputs % shape.groups == 0, "its ", shape.outputs,
          " output channels do not divide into ", shape.groups, " groups");
  require(shape.window.channels == weights[1] * shape.groups, "its weights take ", weights[1] * shape.groups,
          " channels, but its input of shape ", input, " has ", shape.window.channels);
  return shape;
}

WeightCodes::WeightCodes(const Value& weights)
    : bytes_(weights.constant ? weights.constant->elements<uint8_t>() : std::span<const uint8_t>()),
      zero_points_(encoding_of(weights).zero_points),
      planes_(encoding_of(weights).is_wide() ? 2 : 1),
      sign_flip_(encoding_of(weights).is_signed ? 1 << (8 * planes_ - 1) : 0) {}

int64_t WeightCodes::sum_of_steps(int64_t output, int64_t depth) const {
  int64_t sum = 0;
  for (int64_t k = 0; k < depth; ++k) sum += steps(output, output * depth + k);
  return sum;
}

FixedConv FixedConv::of(const Graph& graph, const Node& node) {
  const auto& p = node.parameters.as<FixedConvParameters>();
  OutputCodes output = OutputCodes::of(graph, node);
  if (!p.short_rescale.empty()) output.zero_point = 0;
  return {.shape = ConvShape::of(graph, node),
          .weights = WeightCodes(graph.input(node, 1)),
          .input_zero_point = encoding_of(graph.input(node, 0)).zero_point(),
          .bias = p.bias,
          .rescale = p.rescale,
          .output = output,
          .drop = p.drop,
          .short_rescale = p.short_rescale,
          .low_bias = p.low_bias};
}

std::vector<Operator> conv_operators() {
  return {{.op = Op::kConv,
           .infer = infer_conv,
           .prepare = prepare_float,
           .expand = expand_volume_conv,
           .depth = conv_depth,
           .layout = LayoutRule::kChannelsLast,
           .takes_clamp = true},
          {.op = Op::kConvTranspose, .expand = expand_conv_transpose},
          {.op = Op::kCausalConv, .expand = expand_causal_conv},
          {.op = Op::kIntegerConv, .expand = expand_integer_conv},
          {.op = Op::kFixedConv, .prepare = prepare_fixed_conv, .depth = conv_depth}};
}

}  // namespace staffa
