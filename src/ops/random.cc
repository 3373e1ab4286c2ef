// Random(like) gives float32 noise in its input's shape: "offset" plus "scale" times a draw that is "normal",
// or else uniform from 0 to 1. With a "seed", each plan's sequence of runs repeats.
#include <bit>
#include <random>

#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_random(const Graph& graph, const Node& node) {
  return {{Type::kFloat32, graph.input(node, 0).shape}};
}

Kernel prepare_random(const Graph& graph, const Node& node) {
  const Attributes& attributes = node.attributes;
  const uint32_t seed = attributes.has("seed") ? std::bit_cast<uint32_t>(attributes.get<float>("seed"))
                                               : std::random_device()();
  return [engine = std::make_shared<std::mt19937>(seed), count = element_count(graph.output(node).shape),
          offset = attributes.get<float>("offset"), scale = attributes.get<float>("scale"),
          is_normal = attributes.flag("normal")](const Operands& operands) {
    std::normal_distribution<float> normal;
    for (float& x : std::span(operands.out<float>(), count)) {
      x = offset + scale * (is_normal ? normal(*engine) : static_cast<float>((*engine)() >> 8) * 0x1p-24F);
    }
  };
}

}  // namespace

std::vector<Operator> random_operators() {
  return {{.name = "Random",
           .infer = infer_random,
           .prepare = prepare_random,
           .data_inputs = 0,
           .is_random = true}};
}

}  // namespace staffa
