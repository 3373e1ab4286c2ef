// Specialises a model for one set of shapes, and decides where each node runs.
#pragma once

#include "runtime/runtimes.h"

namespace staffa {

// What a plan is made for: the inputs' shapes, and which inputs and outputs the caller passes as codes.
struct Signature {
  std::vector<Shape> input_shapes;
  std::vector<bool> coded_inputs;
  std::vector<bool> coded_outputs;

  bool operator==(const Signature&) const = default;
};

struct Placement {
  const Runtime* runtime = nullptr;  // Null for a conversion, and for a node that no runtime takes.
  std::string reason;                // Why the runtimes before it did not take the node.
};

struct PlacedGraph {
  // `runtimes` outlive the result.
  static PlacedGraph make(Graph model, const Signature& signature, std::span<const Runtime> runtimes);

  // Fails with a list of the nodes that no runtime takes.
  void require_complete() const;

  Graph graph;
  std::vector<Placement> placements;  // One for each node.
};

}  // namespace staffa
