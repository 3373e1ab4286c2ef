#include "passes/passes.h"

namespace staffa {

void optimize(Graph& graph) {
  prune(graph);
  remove_identities(graph);
  fold_constants(graph);
  express_as_conv(graph);
  fold_constants(graph);
  fold_into_conv(graph);
  fuse_activations(graph);
  prune(graph);
}

}  // namespace staffa
