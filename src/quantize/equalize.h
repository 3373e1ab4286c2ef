// Cross-layer equalisation. An activation has one scale, so channels of a small range get few codes. Dividing
// each channel by a factor in the layer before, and multiplying by it in those after, changes no result.
#pragma once

#include "quantize/roles.h"

namespace staffa {

// A Conv or LayerNorm, and the Convs that alone read its output, perhaps through pools.
struct Chain {
  std::vector<size_t> writers;  // The layer, and then the pools.
  Values tensors;               // Their outputs.
  std::vector<size_t> readers;
  bool channels_last;
};

std::vector<Chain> find_chains(const Graph& graph, const Roles& roles);

// What to divide each channel by, where those Convs read it. Empty when calibration saw too little to tell.
Floats equalizing_factors(const Graph& graph, const std::vector<size_t>& readers, const Extent& extent);

// The writers keep the factors as "channel_factors", and the extents follow.
void equalize(Graph& graph, const Chain& chain, Extents& extents);

}  // namespace staffa
