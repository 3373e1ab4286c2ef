// Chooses the layers of an imported model that state the short rescale.
#pragma once

#include "graph/graph.h"

namespace staffa {

// Has the layers with at least `least_weights` state it. Which of them are quantised shows only when the
// graph is optimised, and `drop_idle_rescales` then clears the others.
void state_short_rescale(Graph& graph, int64_t least_weights);

}  // namespace staffa
