#include "ops/operator.h"
#include "passes/absorb.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// The clamp that does `first` and then `second`.
Clamp chained(const Clamp& first, const Clamp& second) { return {second(first.low), second(first.high)}; }

// Constant limits move from a float32 Clip's inputs into the node.
void inline_limits(const Graph& graph, Node& clip) {
  Clamp limits;
  for (const size_t input : {1, 2}) {
    if (!clip.has_input(input)) continue;
    const std::optional<Tensor> limit = graph.real_constant(clip, input);
    if (!limit || limit->count() != 1) return;
    (input == 1 ? limits.low : limits.high) = limit->elements<float>()[0];
  }
  clip.limits = chained(clip.clamp(), limits);
  clip.inputs.resize(1);
}

}  // namespace

void fuse_activations(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op == Op::kClip && graph.output(node).type == Type::kFloat32) inline_limits(graph, node);
  }
  absorb_into_producers(graph, [](Node& producer, const Node& node, size_t) {
    if (node.op != Op::kClip || node.inputs.size() != 1 || !operator_of(producer).takes_clamp) return false;
    if (node.limits) producer.limits = chained(producer.clamp(), node.clamp());
    return true;
  });
}

}  // namespace staffa
