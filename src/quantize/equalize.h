// Cross-layer equalisation. An activation has one scale, so channels of a small range get few codes. Dividing
// each channel by a factor in the layer before, and multiplying by it in those after, changes no result.
#pragma once

#include "quantize/roles.h"

namespace staffa {

// A Conv or LayerNorm, and the Convs that alone read its output, perhaps through pools.
struct ScaledLayers {
  std::vector<size_t> writers;  // The layer, and then the pools.
  Values tensors;               // Their outputs.
  std::vector<size_t> readers;
  bool channels_last;
};

std::vector<ScaledLayers> find_chains(const Graph& graph, const Roles& roles);

// What to divide each channel by, where those Convs read it. Empty when calibration saw too little to tell.
Floats equalizing_factors(const Graph& graph, const std::vector<size_t>& readers, const Extent& extent);

// Divides the channels that one layer writes by `factors`, and multiplies the weights of its readers by them.
void move_factors(Graph& graph, size_t writer, const std::vector<size_t>& readers, const Floats& factors);

// The writers keep the factors as "channel_factors", and the extents follow.
void equalize(Graph& graph, const ScaledLayers& chain, Extents& extents);

}  // namespace staffa
