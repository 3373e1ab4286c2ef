// Random(like) gives float32 noise in its input's shape.
#include <bit>
#include <random>

#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_random(const Graph& graph, const Node& node) {
  return {{Type::kFloat32, graph.input(node, 0).shape}};
}

Kernel prepare_random(const Graph& graph, const Node& node) {
  const auto& p = node.parameters.as<RandomParameters>();
  const uint32_t seed = p.seed ? std::bit_cast<uint32_t>(*p.seed) : std::random_device()();
  return [p, engine = std::make_shared<std::mt19937>(seed),
          count = element_count(graph.output(node).shape)](const Operands& operands) {
    std::normal_distribution<float> normal;
    for (float& x : std::span(operands.out<float>(), count)) {
      x = p.offset +
          p.scale * (p.is_normal ? normal(*engine) : static_cast<float>((*engine)() >> 8) * 0x1p-24F);
    }
  };
}

}  // namespace

std::vector<Operator> random_operators() {
  return {{.op = Op::kRandom,
           .infer = infer_random,
           .prepare = prepare_random,
           .data_inputs = 0,
           .is_random = true}};
}

}  // namespace staffa
