// The vector kernel of a node that works an element at a time, with its settings.
#pragma once

#include "backends/cpu/simd/microkernels.h"

namespace staffa::cpu {

struct ElementKernel {
  // Nothing for a node that is none, or has no vector form.
  static std::optional<ElementKernel> of(const Graph& graph, const Node& node, const Microkernels& kernels);

  void operator()(const Block& block) const { kernel(block, settings.get()); }

  BlockKernel kernel;
  std::shared_ptr<const void> settings;
  bool is_binary = false;
};

}  // namespace staffa::cpu
