// Lays out and lowers a graph whose shapes are all known, and decides where each node runs.
#pragma once

#include "passes/passes.h"
#include "runtime/runtimes.h"

namespace staffa {

struct Placement {
  void refuse(const Runtime& refusing, std::string_view why);

  const Runtime* runtime = nullptr;  // Null for a conversion, and for a node that no runtime takes.
  std::string reason;                // Why the runtimes before it did not take the node.
  bool is_firm = false;  // It is worth a call of its own, or only that runtime is known to have it.
};

struct PlacedGraph {
  // `runtimes` outlive the result.
  static PlacedGraph make(Graph model, LoweringChoices choices, std::span<const Runtime> runtimes);

  // Fails with a list of the nodes that no runtime takes.
  void require_complete() const;

  // Of a node, without what another band of the same image has counted.
  int64_t count_macs(size_t node) const;

  Graph graph;
  // These two have an entry for each node. The second is empty unless an image was split into bands.
  std::vector<Placement> placements;
  Ints repeated_outputs;
  Backend* converter = nullptr;  // It runs the conversions.
  Backend* keeper = nullptr;     // The first one listed that keeps state on its device.
  const Runtime* wants_quantizing =
      nullptr;  // The only one listed, if it needs encodings and the model has none.
  bool lists_cpu = false;
};

}  // namespace staffa
