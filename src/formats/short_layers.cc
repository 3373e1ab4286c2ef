#include "formats/short_layers.h"

namespace staffa {

void state_short_rescale(Graph& graph, int64_t least_weights) {
  // Weights may still have to be dequantised or transposed, so a value counts as the constant that it comes
  // from.
  Ints counts;
  counts.reserve(graph.values.size());
  for (const Value& value : graph.values) counts.push_back(value.constant ? value.constant->count() : 0);
  for (Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) counts[id] = node.has_input(0) ? counts[node.inputs[0]] : 0;
    node.has_short_rescale = is_one_of(node.op, Op::kConv, Op::kConvTranspose, Op::kMatMul) &&
                             node.has_input(1) && counts[node.inputs[1]] >= least_weights;
  }
}

}  // namespace staffa
