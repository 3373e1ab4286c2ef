// Convolutions and matrix products.
#include "backends/opencl/conv_weights.h"
#include "backends/opencl/rules.h"
#include "backends/opencl/winograd.h"

namespace staffa::opencl {
namespace {

// Zeros stand for a missing bias, so that both kinds of layer share a program.
Finish finish_with_bias(Builder& builder, const Node& node, const ConvShape& shape) {
  Finish finish = builder.finish(node);
  const Shape results = {shape.window.output_pixels(), shape.outputs};
  if (node.has_input(bias_input(node))) {
    finish.prepend({"Add", {Own(), builder.operand(node.inputs[bias_input(node)], results)}});
  } else {
    const TensorId zeros =
        builder.add_constant(Tensor::from(Type::kFloat32, {shape.outputs}, Floats(shape.outputs)));
    finish.prepend({"Add", {Own(), Places(zeros, results, {0, 1})}});
  }
  return finish;
}

void add_depthwise(Builder& builder, const Node& node, const ConvShape& shape) {
  constexpr int kRun = 4;
  const Window& window = shape.window;
  const TensorId weights = depthwise_weights(builder, node, shape);
  const Finish finish = finish_with_bias(builder, node, shape);
  const int lanes = finish.width(shape.outputs, builder.target().lanes);
  const int64_t row_pieces = ceil_div(window.columns.out, kRun);
  const TensorId x = builder.input(node, 0);
  KernelCall call = builder.call({"pixels", "depthwise"}, lanes);
  call.mark_as_product();
  call.define("RUN", kRun);
  const int64_t loads =
      window.batch * taps_inside(window.rows) * row_pieces * window.columns.kernel * shape.outputs;
  add_window_input(builder, call, x, window, {kRun * loads, lanes});
  call.input("w", weights, {loads, lanes});
  call.window(window);
  call.axis("row_pieces", row_pieces);
  finish.write(call, lanes);
  builder.launch(std::move(call), shape.outputs / lanes, window.batch * window.rows.out * row_pieces).macs =
      count_macs(builder.graph(), node);
}

void add_conv(Builder& builder, const Node& node) {
  const ConvShape shape = ConvShape::of(builder.graph(), node);
  if (shape.is_depthwise()) return add_depthwise(builder, node, shape);
  if (const WinogradForm* form = choose_winograd(builder, node, shape))
    return launch_winograd(builder, node, shape, *form, finish_with_bias(builder, node, shape));
  const Panels panels(builder.target(), shape);
  const PanelWeights weights = panel_weights(builder, node, panels);
  const Finish finish = finish_with_bias(builder, node, shape);
  launch_conv(builder, panels, builder.input(node, 0), weights, finish);
}

}  // namespace

Rules product_rules() {
  return {{Op::kConv, add_conv}, {Op::kBlockMatMul, add_conv}, {Op::kMatMul, launch_matmul}};
}

}  // namespace staffa::opencl
