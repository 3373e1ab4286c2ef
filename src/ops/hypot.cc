#include "ops/hypot.h"

#include <cmath>

#include "ops/elementwise.h"
#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_hypot(const Graph& graph, const Node& node) {
  for (const size_t input : {0, 1, 2}) require_type(graph.input(node, input), Type::kFloat32);
  require_shape(graph.input(node, 2), {});
  return {{Type::kFloat32, broadcast_shapes(graph.input(node, 0).shape, graph.input(node, 1).shape)}};
}

Kernel prepare_hypot(const Graph& graph, const Node& node) {
  return [walk = broadcast_walk<2>(graph, node)](const Operands& operands) {
    const auto row = walk.row();
    const float c = *operands.in<float>(2);
    auto* output = operands.out<float>();
    walk.for_each_row([&](const auto& start) {
      for (int64_t i = 0; i < row.size; ++i) {
        const float a = operands.in<float>(0)[start[0] + i * row.strides[0]];
        const float b = operands.in<float>(1)[start[1] + i * row.strides[1]];
        *output++ = std::sqrt(a * a + b * b + c * c);
      }
    });
  };
}

Kernel prepare_fixed_hypot(const Graph& graph, const Node& node) {
  return combine_codes(graph, node, node.parameters.as<FixedHypot>());
}

}  // namespace

std::vector<Operator> hypot_operators() {
  return {{.op = Op::kHypot,
           .infer = infer_hypot,
           .prepare = prepare_hypot,
           .data_inputs = 2,
           .layout = LayoutRule::kElementwise},
          {.op = Op::kFixedHypot, .prepare = prepare_fixed_hypot, .data_inputs = 2}};
}

}  // namespace staffa
