// Random single layers with awkward shapes: the cases that every backend is held to.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "support/random.h"

namespace staffa::testing {

// Its inputs and constants have encodings. Its output has none yet, so it computes in float32.
struct Layer {
  Graph graph;
  std::vector<std::vector<uint8_t>> input_codes;
};

struct LayerKind {
  std::string name;
  Layer (*make)(Random& random);
  bool has_cpu_kernel = false;
  uint32_t seeds = 40;
};

const std::vector<LayerKind>& layer_kinds();
inline void PrintTo(const LayerKind& kind, std::ostream* out) { *out << kind.name; }

// Shapes and attributes, for a failure's message.
std::string describe(const Layer& layer);

}  // namespace staffa::testing
