// Moves the scales of a layer's weights to where the short rescale is exact.
#pragma once

#include "graph/graph.h"

namespace staffa {

// For a Conv or ConvTranspose with 8-bit weights, whose input and output have their encodings. A scale moves
// by up to 2^-11 of itself. Given `RoundedWeights::mean_sums`, a Conv's float32 bias takes back what that
// adds on average.
void fit_scales_to_short_rescale(Graph& graph, Node& node, std::span<const double> mean_sums = {});

}  // namespace staffa
