// The limits that Clip, or an activation fused into another operator, puts on an output.
#pragma once

#include <algorithm>
#include <limits>

#include "graph/graph.h"

namespace staffa {

struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  static Clamp of(const Node& node) {
    const Clamp none;
    return {node.attributes.get<float>("min", none.low), node.attributes.get<float>("max", none.high)};
  }
  static bool is_on(const Node& node) { return node.attributes.has("min") || node.attributes.has("max"); }

  void store(Node& node) const {
    node.attributes.set("min", low);
    node.attributes.set("max", high);
  }

  // NaN passes through. With crossed limits the upper one wins, as in ONNX.
  float operator()(float x) const { return std::min(std::max(x, low), high); }
};

}  // namespace staffa
