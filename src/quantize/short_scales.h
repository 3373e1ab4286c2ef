// Moves the scales of a layer's weights to where the short rescale is exact.
#pragma once

#include "graph/graph.h"

namespace staffa {

// For a Conv or ConvTranspose with 8-bit weights, whose input and output have their encodings. Each channel's
// result changes by up to 2^-11 of itself.
void fit_scales_to_short_rescale(Graph& graph, Node& node);

}  // namespace staffa
