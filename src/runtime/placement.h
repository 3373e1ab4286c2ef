// Lays out and lowers a graph whose shapes are all known, and decides where each node runs.
#pragma once

#include "passes/passes.h"
#include "runtime/runtimes.h"

namespace staffa {

struct Placement {
  void refuse(const Runtime& refusing, std::string_view why);

  const Runtime* runtime = nullptr;  // Null for a conversion, and for a node that no runtime takes.
  std::string reason;                // Why the runtimes before it did not take the node.
};

struct PlacedGraph {
  // `runtimes` outlive the result.
  static PlacedGraph make(Graph model, LoweringChoices choices, std::span<const Runtime> runtimes);

  // Fails with a list of the nodes that no runtime takes.
  void require_complete() const;

  Graph graph;
  std::vector<Placement> placements;  // One for each node.
  Backend* converter = nullptr;       // It runs the conversions.
  bool needs_quantizing = false;      // The model has no encodings, and only dsp is listed.
  bool lists_cpu = false;
};

}  // namespace staffa
