// Runs a node whose inputs are constants.
#pragma once

#include "graph/graph.h"

namespace staffa {

// Checks a primitive node, and sets the shapes of its outputs.
void infer_node(Graph& graph, const Node& node);

// Makes the outputs of an inferred node constants. Codes that are only moved stay codes where their encoding
// can follow them; otherwise they are widened to float32 first.
void evaluate(Graph& graph, const Node& node);

}  // namespace staffa
