// Where a Swish's channels differ so much that even 16 bits lose the small ones, it is taken apart again, so
// that equalisation can pass it: x * sigmoid(x) becomes u * sigmoid(u / g), where u is x times a gain g for
// each channel.
#pragma once

#include "quantize/roles.h"

namespace staffa {

// A Conv, its Swish or hard swish, and the Convs that alone read that. All are places among the nodes.
struct Gate {
  size_t writer;
  size_t activation;
  std::vector<size_t> readers;
};

std::vector<Gate> find_gates(const Graph& graph, const Roles& roles);

// `extents` has the channels on both sides of each activation. Says whether any gate needed it.
bool equalize_through_gates(Graph& graph, const std::vector<Gate>& gates, const Extents& extents);

}  // namespace staffa
