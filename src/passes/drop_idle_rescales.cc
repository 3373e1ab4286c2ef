#include "passes/passes.h"
#include "passes/short_rescale.h"

namespace staffa {

void drop_idle_rescales(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (!node.has_short_rescale) continue;
    const bool is_layer =
        is_one_of(node.op, Op::kConv, Op::kConvTranspose) && graph.constant_input(node, 1) != nullptr;
    const std::optional<Encoding> weights = is_layer ? graph.input(node, 1).encoding : std::nullopt;
    node.has_short_rescale =
        weights && (!weights->is_wide() || has_signed_low_bytes(*weights)) && graph.output(node).encoding;
  }
}

}  // namespace staffa
