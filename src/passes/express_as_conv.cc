#include <cmath>
#include <utility>

#include "ops/normalization.h"
#include "passes/passes.h"

namespace staffa {
namespace {

void express_matmul(Graph& graph, Node& node) {
  const Tensor* matrix = graph.constant_input(node, 1);
  if (matrix == nullptr || graph.input(node, 1).real_type() != Type::kFloat32 ||
      matrix->shape().size() != 2 || matrix->count() == 0) {
    return;
  }
  const ValueId weights = graph.add_value({});
  graph.nodes.push_back(
      {.name = node.name, .op = Op::kTranspose, .inputs = {node.inputs[1]}, .outputs = {weights}});
  const auto [rank, keeps_weights] = node.parameters.as<MatMulParameters>();
  node.become(Op::kConv, ConvParameters{{.channels_last = true}, 1, rank, keeps_weights});
  node.inputs = {node.inputs[0], weights};
}

void express_batch_norm(Graph& graph, Node& node) {
  std::vector<Floats> statistics;
  for (size_t i = 1; i <= 4; ++i) {
    const std::optional<Tensor> tensor = graph.real_constant(node, i);
    if (!tensor || tensor->count() == 0 ||
        tensor->shape() != Shape{element_count(graph.input(node, 1).shape)}) {
      return;
    }
    statistics.push_back(tensor->converted<float>());
  }
  const int64_t channels = std::ssize(statistics[0]);
  const double epsilon = node.parameters.as<BatchNormParameters>().epsilon;
  Floats scales;
  Floats shifts;
  for (int64_t c = 0; c < channels; ++c) {
    const double scale = statistics[0][c] / std::sqrt(statistics[3][c] + epsilon);
    scales.push_back(static_cast<float>(scale));
    shifts.push_back(static_cast<float>(statistics[1][c] - statistics[2][c] * scale));
  }
  node.become(Op::kConv, ConvParameters{{}, channels});
  node.inputs = {node.inputs[0], graph.add_constant("", Tensor::from(Type::kFloat32, {channels, 1}, scales)),
                 graph.add_constant("", Tensor::from(Type::kFloat32, {channels}, shifts))};
}

}  // namespace

void express_as_conv(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == Op::kMatMul) express_matmul(graph, node);
    if (node.op == Op::kBatchNorm) express_batch_norm(graph, node);
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace staffa
