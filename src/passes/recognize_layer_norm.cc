// (x - mean(x)) / deviation, or x / deviation for an RMS norm, with a scale and a bias. The factors may come
// in any order, and the product may be multiplied out, as Keras does: x * s + (bias - mean(x) * s).
#include <utility>

#include "ops/normalization.h"
#include "ops/operator.h"
#include "passes/absorb.h"
#include "passes/line_statistics.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// How many operations lie between the end of a product or a sum and its parts, at most.
constexpr int kProductDepth = 3;
constexpr int kSumDepth = 2;

// sign * operand * scale / deviation
struct NormProduct {
  int sign = 1;
  ValueId operand = kNoValue;
  ValueId scale = kNoValue;
  ValueId deviation = kNoValue;  // The value that holds it, or its inverse.
};

struct NormSum {
  std::vector<NormProduct> products;
  ValueId bias = kNoValue;
};

struct FoundNorm {
  Values inputs;
  LineStatistic spread;
  bool centers = true;
};

// Fills a slot that must be filled only once.
bool claim(ValueId& slot, ValueId id) { return std::exchange(slot, id) == kNoValue; }

class LayerNormFinder {
 public:
  LayerNormFinder(const Graph& graph, KnownSizes& sizes)
      : graph_(graph), matcher_(graph), statistics_(graph, matcher_, sizes) {}

  // The norm that `root` ends, leaving aside any limits on its output.
  std::optional<FoundNorm> find(const Node& root) const {
    if (root.inputs.size() != 2 || std::ranges::count(root.inputs, kNoValue) > 0) return std::nullopt;
    if (root.op == Op::kAdd || root.op == Op::kSub) return multiplied_out(root);
    const std::optional<NormProduct> product = product_at(root);
    if (!product || product->sign < 0) return std::nullopt;
    const LineStatistic& spread = *statistics_[product->deviation];
    if (is_centered(product->operand, spread)) return FoundNorm{{spread.variance_of, product->scale}, spread};
    if (product->operand != spread.mean_square_of) return std::nullopt;
    return FoundNorm{{product->operand, product->scale}, spread, false};
  }

 private:
  // Some exporters write the subtraction twice, so it need not be the one that was squared.
  bool is_centered(ValueId id, const LineStatistic& spread) const {
    return spread.variance_of != kNoValue && statistics_.uncentered(id, spread) == spread.variance_of;
  }

  bool is_deviation(ValueId id, double power) const {
    const std::optional<LineStatistic>& found = statistics_[id];
    return found && found->kind == LineStatistic::kSpread && found->keeps_axes && found->power == power;
  }

  static bool is_product(const Node& node) { return node.op == Op::kMul || node.op == Op::kDiv; }

  const Node* inner_product(ValueId id) const {
    const Node* node = matcher_.producer(id);
    return node != nullptr && is_product(*node) && Matcher::is(*node, node->op, 2) ? node : nullptr;
  }

  ValueId find_deviation(const Node& node, int depth) const {
    if (node.op == Op::kDiv && is_deviation(node.inputs[1], 0.5)) return node.inputs[1];
    const std::span factors = std::span(node.inputs).first(node.op == Op::kDiv ? 1 : 2);
    for (const ValueId id : factors) {
      if (is_deviation(id, -0.5)) return id;
    }
    for (const ValueId id : factors) {
      const Node* inner = depth > 1 ? inner_product(id) : nullptr;
      const ValueId found = inner != nullptr ? find_deviation(*inner, depth - 1) : kNoValue;
      if (found != kNoValue) return found;
    }
    return kNoValue;
  }

  // The deviation is found first, because it tells which factor is the input, which may be a product itself.
  std::optional<NormProduct> product_at(const Node& node) const {
    const ValueId deviation = is_product(node) ? find_deviation(node, kProductDepth) : kNoValue;
    if (deviation == kNoValue) return std::nullopt;
    NormProduct product;
    const bool is_whole = add_factors(node, *statistics_[deviation], kProductDepth, product) &&
                          product.deviation == deviation && product.operand != kNoValue;
    return is_whole ? std::optional(product) : std::nullopt;
  }

  bool add_factors(const Node& node, const LineStatistic& spread, int depth, NormProduct& product) const {
    if (!add_factor(node.inputs[0], spread, depth, product)) return false;
    if (node.op == Op::kMul) return add_factor(node.inputs[1], spread, depth, product);
    return is_deviation(node.inputs[1], 0.5) && claim(product.deviation, node.inputs[1]);
  }

  bool add_factor(ValueId id, const LineStatistic& spread, int depth, NormProduct& product) const {
    if (id == spread.mean_square_of || id == spread.variance_of || is_centered(id, spread) ||
        statistics_.is_mean(id, spread.variance_of, spread)) {
      return claim(product.operand, id);
    }
    if (graph_.values[id].constant) return claim(product.scale, id);
    if (is_deviation(id, -0.5)) return claim(product.deviation, id);
    if (depth == 1) return false;
    if (const Node* negation = matcher_.producer(id, Op::kNeg, 1)) {
      product.sign = -product.sign;
      return add_factor(negation->inputs[0], spread, depth - 1, product);
    }
    const Node* inner = inner_product(id);
    return inner != nullptr && add_factors(*inner, spread, depth - 1, product);
  }

  bool add_terms(const Node& node, int sign, int depth, NormSum& sum) const {
    return add_term(node.inputs[0], sign, depth, sum) &&
           add_term(node.inputs[1], node.op == Op::kSub ? -sign : sign, depth, sum);
  }

  bool add_term(ValueId id, int sign, int depth, NormSum& sum) const {
    if (graph_.values[id].constant) return sign > 0 && claim(sum.bias, id);
    if (const Node* node = inner_product(id)) {
      const std::optional<NormProduct> product = product_at(*node);
      if (product) sum.products.emplace_back(*product).sign *= sign;
      return product.has_value();
    }
    const Node* node = matcher_.producer(id);
    return node != nullptr && depth > 1 &&
           (Matcher::is(*node, Op::kAdd, 2) || Matcher::is(*node, Op::kSub, 2)) &&
           add_terms(*node, sign, depth - 1, sum);
  }

  std::optional<FoundNorm> multiplied_out(const Node& root) const {
    NormSum sum;
    if (!add_terms(root, 1, kSumDepth, sum) || sum.products.size() != 2) return std::nullopt;
    const size_t positive = sum.products[0].sign > 0 ? 0 : 1;
    const NormProduct& added = sum.products[positive];
    const NormProduct& taken = sum.products[1 - positive];
    const LineStatistic& spread = *statistics_[added.deviation];
    if (added.sign < 0 || taken.sign > 0 || added.deviation != taken.deviation ||
        added.scale != taken.scale || added.operand != spread.variance_of ||
        !statistics_.is_mean(taken.operand, added.operand, spread)) {
      return std::nullopt;
    }
    return FoundNorm{{added.operand, added.scale, sum.bias}, spread};
  }

  const Graph& graph_;
  Matcher matcher_;
  LineStatistics statistics_;
};

// LayerNorm takes no limits, so an activation that was fused into `root` becomes a node again.
void add_norm(Graph& graph, Node root, FoundNorm found) {
  while (found.inputs.back() == kNoValue) found.inputs.pop_back();
  graph.nodes.push_back(
      {.name = root.name,
       .op = Op::kLayerNorm,
       .inputs = std::move(found.inputs),
       .outputs = root.limits ? Values{graph.add_value({})} : root.outputs,
       .parameters = LayerNormParameters{found.spread.first_axis, found.spread.last_axis,
                                         static_cast<float>(found.spread.epsilon), !found.centers},
       .source_op = found.centers ? "LayerNormalization" : "RMSNormalization"});
  if (!root.limits) return;
  root.op = Op::kClip;
  root.source_op = name_of(root.op);
  root.inputs = graph.nodes.back().outputs;
  graph.nodes.push_back(std::move(root));
}

void absorb_scales_and_biases(Graph& graph) {
  absorb_into_producers(graph, [&](Node& norm, const Node& node, size_t input) {
    const bool scales = Matcher::is(node, Op::kMul, 2) && !norm.has_input(1);
    if (norm.op != Op::kLayerNorm || norm.has_input(2) || !(scales || Matcher::is(node, Op::kAdd, 2)) ||
        graph.constant_input(node, 1 - input) == nullptr) {
      return false;
    }
    norm.inputs.resize(3, kNoValue);
    norm.inputs[scales ? 1 : 2] = node.inputs[1 - input];
    return true;
  });
}

// Flax gives a scale and a bias the input's rank, and the kernel takes them only with the shape of a line.
void drop_leading_axes(Graph& graph) {
  KnownSizes sizes(graph);
  std::vector<std::pair<ValueId*, Tensor>> lines;
  for (Node& node : graph.nodes) {
    for (size_t i = 1; i < node.inputs.size() && node.op == Op::kLayerNorm; ++i) {
      const Tensor* constant = graph.constant_input(node, i);
      if (constant == nullptr || constant->type() != Type::kFloat32 || constant->shape().size() < 2 ||
          constant->shape().back() != constant->count()) {
        continue;
      }
      const std::optional<Shape>& shape = sizes.shape(node.inputs[0]);
      if (!shape || shape->size() < constant->shape().size()) continue;
      const size_t axis = normalize_axis(node.parameters.as<LayerNormParameters>().first_axis, shape->size());
      if (axis + 1 == shape->size()) {
        lines.emplace_back(&node.inputs[i],
                           Tensor::from(constant->type(), {constant->count()}, constant->converted<float>()));
      }
    }
  }
  for (auto& [input, line] : lines) *input = graph.add_constant("", std::move(line));
}

}  // namespace

void recognize_layer_norm(Graph& graph) {
  KnownSizes sizes(graph);
  const LayerNormFinder finder(graph, sizes);
  std::vector<std::optional<FoundNorm>> found;
  found.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) found.push_back(finder.find(node));
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (size_t i = 0; i < nodes.size(); ++i) {
    found[i] ? add_norm(graph, std::move(nodes[i]), *found[i]) : graph.nodes.push_back(std::move(nodes[i]));
  }
  prune(graph);
  absorb_scales_and_biases(graph);
  drop_leading_axes(graph);
}

}  // namespace staffa
