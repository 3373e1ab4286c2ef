// GELU, SiLU and hard swish are each a number times x times a gate of x. Exporters group those three in every
// way, so products are flattened, and what goes into the gate is read as a polynomial of x.
#include <array>
#include <numbers>

#include "ops/unary.h"
#include "passes/matcher.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// From the constant term up.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiplied(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

struct Activation {
  Op op;
  UnaryParameters parameters;
};

class GatedProduct {
 public:
  explicit GatedProduct(const Matcher& matcher, const Graph& graph) : matcher_(matcher), graph_(graph) {}

  void recognize(Node& root) {
    if (!split(root, 0) || factors_.size() != 2) return;
    for (const size_t first : {0, 1}) {
      x_ = factors_[first];
      const Node* gate = matcher_.producer(factors_[1 - first]);
      std::optional<Activation> activation = gate != nullptr ? identify(*gate) : std::nullopt;
      if (!activation) continue;
      activation->parameters.gives_list = has_list_constant_;
      root.become(activation->op, activation->parameters);
      root.source_op = name_of(root.op == Op::kTanhGelu ? Op::kGelu : root.op);
      root.inputs = {x_};
      return;
    }
  }

 private:
  static constexpr int kMaxDepth = 7;

  std::optional<double> number(ValueId id) {
    const std::optional<double> value = matcher_.number(id);
    has_list_constant_ = has_list_constant_ || (value && !graph_.values[id].shape.empty());
    return value;
  }

  // False when the node is no product.
  bool split(const Node& node, int depth) {
    const bool divides = Matcher::is(node, Op::kDiv, 2) && matcher_.number(node.inputs[1]);
    if (depth > kMaxDepth || !(divides || Matcher::is(node, Op::kMul, 2))) return false;
    if (divides) coefficient_ /= *number(node.inputs[1]);
    for (const ValueId id : std::span(node.inputs).first(divides ? 1 : 2)) {
      const Node* inner = matcher_.uses().count(id) == 1 ? matcher_.producer(id) : nullptr;
      if (const std::optional<double> value = number(id)) {
        coefficient_ *= *value;
      } else if (inner == nullptr || !split(*inner, depth + 1)) {
        factors_.push_back(id);
      }
    }
    return true;
  }

  std::optional<Cubic> polynomial(ValueId id, int depth = 0) {
    if (id == x_) return Cubic{0, 1};
    if (id == kNoValue || depth > kMaxDepth) return std::nullopt;
    if (const std::optional<double> value = number(id)) return Cubic{*value};
    const Node* node = matcher_.producer(id);
    return node != nullptr && !node->limits ? before_limits(*node, depth) : std::nullopt;
  }

  std::optional<Cubic> before_limits(const Node& node, int depth = 0) {
    if (node.op == Op::kClip && node.inputs.size() == 1) return polynomial(node.inputs[0], depth + 1);
    if (node.inputs.size() != 2) return std::nullopt;
    std::optional<Cubic> a = polynomial(node.inputs[0], depth + 1);
    const std::optional<Cubic> b = a ? polynomial(node.inputs[1], depth + 1) : std::nullopt;
    if (!b) return std::nullopt;
    if (node.op == Op::kMul) return multiplied(*a, *b);
    if (node.op == Op::kDiv && *b == Cubic{(*b)[0]}) return multiplied(*a, {1 / (*b)[0]});
    if (node.op == Op::kPow && *a == Cubic{0, 1} && *b == Cubic{2}) return Cubic{0, 0, 1};
    if (node.op == Op::kPow && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
    if (node.op != Op::kAdd) return std::nullopt;
    std::ranges::transform(*a, *b, a->begin(), std::plus());
    return a;
  }

  static bool is_near(const std::optional<Cubic>& given, const Cubic& due) {
    return given && std::ranges::equal(*given, due, Matcher::is_near);
  }

  std::optional<Activation> identify(const Node& gate) {
    if (Matcher::is(gate, Op::kSigmoid, 1) && Matcher::is_near(coefficient_, 1)) {
      const std::optional<Cubic> inner = polynomial(gate.inputs[0]);
      if (inner && *inner == Cubic{0, (*inner)[1]}) {
        return Activation{Op::kSwish, {.alpha = static_cast<float>((*inner)[1])}};
      }
    }
    if (is_hard_gate(gate)) return Activation{Op::kHardSwish};
    if (!Matcher::is(gate, Op::kAdd, 2) || !Matcher::is_near(coefficient_, 0.5)) return std::nullopt;
    const size_t one = number(gate.inputs[0]) ? 0 : 1;
    if (number(gate.inputs[one]) != 1) return std::nullopt;
    constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Node* erf = matcher_.producer(gate.inputs[1 - one], Op::kErf, 1);
    const Node* tanh = matcher_.producer(gate.inputs[1 - one], Op::kTanh, 1);
    if (erf != nullptr && is_near(polynomial(erf->inputs[0]), {0, 1 / std::numbers::sqrt2})) {
      return Activation{Op::kGelu};
    }
    if (tanh != nullptr && is_near(polynomial(tanh->inputs[0]), {0, kTanhSlope, 0, 0.044715 * kTanhSlope})) {
      return Activation{Op::kTanhGelu};
    }
    return std::nullopt;
  }

  // With the coefficient, it is x / 6 + 1 / 2 between 0 and 1.
  bool is_hard_gate(const Node& gate) {
    const Cubic due = {0.5 / coefficient_, 1 / (6 * coefficient_)};
    if (Matcher::is(gate, Op::kHardSigmoid, 1)) {
      return gate.inputs[0] == x_ && Matcher::is_near(coefficient_, 1) &&
             is_near(Cubic{BoundUnary::of(gate).beta, BoundUnary::of(gate).alpha}, due);
    }
    if (!gate.limits) return false;
    const Clamp limits = gate.clamp();
    return limits.low == 0 && Matcher::is_near(limits.high * coefficient_, 1) &&
           is_near(before_limits(gate), due);
  }

  const Matcher& matcher_;
  const Graph& graph_;
  double coefficient_ = 1;
  std::vector<ValueId> factors_;
  ValueId x_ = kNoValue;
  bool has_list_constant_ = false;
};

}  // namespace

void recognize_activations(Graph& graph) {
  const Matcher matcher(graph);
  for (Node& node : graph.nodes) {
    if (graph.output(node).type == Type::kFloat32) GatedProduct(matcher, graph).recognize(node);
  }
  prune(graph);
}

}  // namespace staffa
