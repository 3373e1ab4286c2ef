// What a pass that runs before `specialize` can prove about sizes. Nothing is worked out until it is asked.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace staffa {

class KnownSizes {
 public:
  explicit KnownSizes(const Graph& graph) : graph_(graph) {}

  // Known when the graph's inputs have fixed shapes, unless it depends on data.
  const std::optional<Shape>& shape(ValueId id);
  // Also known with open inputs, where it follows from weights.
  std::optional<int64_t> last_size(ValueId id);

 private:
  const Graph& graph_;
  std::vector<std::optional<Shape>> shapes_;
  Ints last_sizes_;
};

}  // namespace staffa
