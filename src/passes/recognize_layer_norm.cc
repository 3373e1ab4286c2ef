// d / sqrt(mean(d^2) + epsilon), where d is x - mean(x), or else x itself for an RMS norm. A scale and a bias
// after it are taken in too.
#include <utility>

#include "ops/operator.h"
#include "passes/absorb.h"
#include "passes/matcher.h"
#include "passes/passes.h"

namespace staffa {
namespace {

struct Mean {
  ValueId of;
  Ints axes;  // In a row, and all counted from one end.
};

class LayerNormFinder {
 public:
  explicit LayerNormFinder(const Graph& graph) : graph_(graph), matcher_(graph) {}

  void recognize(Node& root) const {
    if (Matcher::is(root, "Div", 2)) rewrite(root, root.inputs[0], root.inputs[1]);
    for (size_t side = 0; side < 2 && Matcher::is(root, "Mul", 2); ++side) {
      rewrite(root, root.inputs[side], inverted(root.inputs[1 - side]));
    }
  }

 private:
  ValueId inverted(ValueId id) const {
    if (const Node* node = matcher_.producer(id, "Reciprocal", 1)) return node->inputs[0];
    const Node* node = matcher_.producer(id, "Div", 2);
    return node != nullptr && matcher_.number(node->inputs[0]) == 1 ? node->inputs[1] : kNoValue;
  }

  std::optional<Mean> mean(ValueId id) const {
    const Node* node = matcher_.producer(id, "ReduceMean", 2);
    const Tensor* listed = node != nullptr ? graph_.constant_input(*node, 1) : nullptr;
    if (listed == nullptr || listed->type() != Type::kInt64 || listed->count() == 0 ||
        node->attributes.get<int64_t>("keepdims", 1) == 0) {
      return std::nullopt;
    }
    Ints axes = listed->converted<int64_t>();
    std::ranges::sort(axes);
    const bool in_a_row = std::ranges::adjacent_find(axes, [](int64_t a, int64_t b) {
                            return a == b || b == 0 || b - 1 != a;
                          }) == axes.end();
    return in_a_row ? std::optional(Mean{node->inputs[0], axes}) : std::nullopt;
  }

  ValueId square_root_of(ValueId id) const {
    if (const Node* node = matcher_.producer(id, "Pow", 2)) {
      return matcher_.number(node->inputs[1]) == 2 ? node->inputs[0] : kNoValue;
    }
    const Node* node = matcher_.producer(id, "Mul", 2);
    return node != nullptr && node->inputs[0] == node->inputs[1] ? node->inputs[0] : kNoValue;
  }

  // The x of x - mean(x).
  ValueId uncentered(ValueId id, const Ints& axes) const {
    const Node* node = matcher_.producer(id, "Sub", 2);
    const std::optional<Mean> center = node != nullptr ? mean(node->inputs[1]) : std::nullopt;
    return center && center->of == node->inputs[0] && center->axes == axes ? center->of : kNoValue;
  }

  void rewrite(Node& root, ValueId numerator, ValueId deviation) const {
    const Node* sqrt = matcher_.producer(deviation, "Sqrt", 1);
    const Node* sum = sqrt != nullptr ? matcher_.producer(sqrt->inputs[0], "Add", 2) : nullptr;
    if (sum == nullptr) return;
    const size_t side = matcher_.number(sum->inputs[0]) ? 0 : 1;
    const std::optional<double> epsilon = matcher_.number(sum->inputs[side]);
    const std::optional<Mean> variance = mean(sum->inputs[1 - side]);
    if (!epsilon || !variance) return;
    // Some exporters write the subtraction twice.
    const ValueId squared = square_root_of(variance->of);
    const ValueId x = uncentered(numerator, variance->axes);
    if (squared != numerator && (x == kNoValue || uncentered(squared, variance->axes) != x)) return;
    root.op = "LayerNorm";
    root.source_op = x != kNoValue ? "LayerNormalization" : "RMSNormalization";
    root.inputs = {x != kNoValue ? x : numerator};
    root.attributes = {{"axis", variance->axes.front()},
                       {"last_axis", variance->axes.back()},
                       {"epsilon", static_cast<float>(*epsilon)},
                       {"uncentered", int64_t{x == kNoValue}}};
  }

  const Graph& graph_;
  Matcher matcher_;
};

}  // namespace

void recognize_layer_norm(Graph& graph) {
  const LayerNormFinder finder(graph);
  for (Node& node : graph.nodes) finder.recognize(node);
  prune(graph);
  absorb_into_producers(graph, [&](Node& norm, const Node& node, size_t input) {
    const bool scales = Matcher::is(node, "Mul", 2) && !norm.has_input(1);
    if (norm.op != "LayerNorm" || norm.has_input(2) || !(scales || Matcher::is(node, "Add", 2)) ||
        graph.constant_input(node, 1 - input) == nullptr) {
      return false;
    }
    norm.inputs.resize(3, kNoValue);
    norm.inputs[scales ? 1 : 2] = node.inputs[1 - input];
    return true;
  });
}

}  // namespace staffa
