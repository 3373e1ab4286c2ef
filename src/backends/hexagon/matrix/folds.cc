#include "backends/hexagon/matrix/folds.h"

#include "backends/hexagon/rules.h"

#include "ops/conv.h"

namespace staffa::hexagon {
namespace {

int64_t fold_for(const Shape& shape) {
  constexpr int64_t kMostFold = 8;
  int64_t fold = 1;
  while ((shape.size() == 3 || shape.size() == 4) && fold < kMostFold && 2 * fold * shape.back() <= kPlane &&
         shape[shape.size() - 2] % (2 * fold) == 0) {
    fold *= 2;
  }
  return fold;
}

}  // namespace

Folds::Folds(const Subgraph& subgraph, const Matcher& matcher) : graph_(subgraph.graph) {
  for (const Value& value : graph_.values) folds_.push_back(fold_for(value.shape));
  const auto is_pointwise = [&](const Node& node) {
    return matcher.covers(node) && node.op == Op::kFixedConv &&
           ConvShape::of(graph_, node).window.taps() == 1;
  };
  // Between two pointwise layers of many channels, folding and unfolding would cost more than it saves.
  for (const Node& node : subgraph.nodes) {
    const Node* reader = is_pointwise(node) ? matcher.sole_reader(node.outputs[0]) : nullptr;
    if (reader != nullptr && is_pointwise(*reader) && of(node.inputs[0]) == 1 && of(reader->outputs[0]) == 1)
      folds_[node.outputs[0]] = 1;
  }
}

Value Folds::view_of(ValueId id, int64_t fold) const {
  Value view{.type = graph_.values[id].type, .shape = graph_.values[id].shape};
  if (fold > 1) {
    view.shape.back() *= fold;
    view.shape[view.shape.size() - 2] /= fold;
  }
  return view;
}

}  // namespace staffa::hexagon
