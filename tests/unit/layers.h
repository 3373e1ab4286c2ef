// Random single layers with awkward shapes: the cases that every backend is held to.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "support/random.h"

namespace staffa::testing {

// Random codes, of 8 bits or 16, as they lie in memory.
using CodeBytes = std::vector<uint8_t>;

// Its inputs and constants have encodings. Its output has none yet, so it computes in float32.
struct Layer {
  Graph graph;
  std::vector<CodeBytes> input_codes;
};

struct LayerKind {
  std::string name;
  Layer (*make)(Random& random);
  bool has_cpu_kernel = false;
  uint32_t seeds = 40;

  enum OnTiles : uint8_t { kNever, kSometimes, kOnTheUnit };
  // Where it runs when the DSP is made to use tiles. On the unit, every case does.
  OnTiles on_tiles() const;
};

const std::vector<LayerKind>& layer_kinds();
// Those, and the kinds that differ from them only in fixed point.
std::vector<LayerKind> fixed_point_kinds();
// Gives some of the activations 16 bits, over about the same range. Says whether any has them.
bool widen(Layer& layer, Random& random);
inline void PrintTo(const LayerKind& kind, std::ostream* out) { *out << kind.name; }

// Shapes and attributes, for a failure's message.
std::string describe(const Layer& layer);

}  // namespace staffa::testing
