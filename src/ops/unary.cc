#include "ops/unary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/portable_math.h"
#include "ops/families.h"

namespace staffa {
namespace {

// An element and its settings. A formula is written once over either of these two.
template <typename T>
struct WithLibm {
  static T exp(T v) { return std::exp(v); }
  static T expm1(T v) { return std::expm1(v); }
  static T log(T v) { return std::log(v); }
  static T log1p(T v) { return std::log1p(v); }
  static T tanh(T v) { return std::tanh(v); }
  static T erf(T v) { return std::erf(v); }
  static T erfc(T v) { return std::erfc(v); }

  T x;
  T alpha;
  T beta;
};

struct Portable {
  static double exp(double v) { return portable_exp(v); }
  static double expm1(double v) { return portable_exp(v) - 1; }
  static double log(double v) { return portable_log(v); }
  static double log1p(double v) { return portable_log(1 + v); }
  static double tanh(double v) { return 1 - 2 / (portable_exp(2 * v) + 1); }
  static double erf(double v) { return portable_erf(v); }
  static double erfc(double v) { return 1 - portable_erf(v); }

  double x;
  double alpha;
  double beta;
};

template <typename Formula, typename Element, typename T>
void apply(const T* input, T* output, int64_t count, T alpha, T beta) {
  for (int64_t i = 0; i < count; ++i) output[i] = static_cast<T>(Formula{}(Element{input[i], alpha, beta}));
}

template <typename Formula>
UnaryFunction untabled(std::string_view name, Formula) {
  return {name, apply<Formula, WithLibm<float>>, apply<Formula, WithLibm<double>>, nullptr};
}

template <typename Formula>
UnaryFunction tabled(std::string_view name, Formula, float alpha = 0, float beta = 0) {
  return {name,
          apply<Formula, WithLibm<float>>,
          apply<Formula, WithLibm<double>>,
          apply<Formula, Portable>,
          alpha,
          beta};
}

template <typename T>
T unit_clamp(T x) {
  return std::min(std::max(x, T{0}), T{1});
}

auto softplus(auto e) { return e.x > 0 ? e.x + e.log1p(e.exp(-e.x)) : e.log1p(e.exp(e.x)); }

auto gelu(auto e) { return e.x / 2 * e.erfc(-e.x / std::numbers::sqrt2_v<decltype(e.x)>); }

// (1 + tanh v) / 2 is the sigmoid of 2 v, which loses nothing in the negative tail.
auto tanh_gelu(auto e) {
  using T = decltype(e.x);
  constexpr T kSlope = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  return e.x / (1 + e.exp(-kSlope * (e.x + T{0.044715F} * e.x * e.x * e.x)));
}

std::vector<UnaryFunction> activations() {
  return {
      tabled(
          "Celu", [](auto e) { return e.x > 0 ? e.x : e.alpha * e.expm1(e.x / e.alpha); }, 1),
      tabled(
          "Elu", [](auto e) { return e.x > 0 ? e.x : e.alpha * e.expm1(e.x); }, 1),
      tabled("Gelu", [](auto e) { return gelu(e); }),
      tabled("TanhGelu", [](auto e) { return tanh_gelu(e); }),
      tabled(
          "HardSigmoid", [](auto e) { return unit_clamp(e.alpha * e.x + e.beta); }, 0.2F, 0.5F),
      tabled("HardSwish", [](auto e) { return e.x * unit_clamp((e.x + 3) / 6); }),
      tabled(
          "LeakyRelu", [](auto e) { return e.x < 0 ? e.alpha * e.x : e.x; }, 0.01F),
      tabled("Mish", [](auto e) { return e.x * e.tanh(softplus(e)); }),
      tabled(
          "Selu", [](auto e) { return e.beta * (e.x > 0 ? e.x : e.alpha * e.expm1(e.x)); }, 1.6732632F,
          1.050701F),
      tabled("Sigmoid", [](auto e) { return 1 / (1 + e.exp(-e.x)); }),
      tabled("Softplus", [](auto e) { return softplus(e); }),
      tabled("Softsign", [](auto e) { return e.x / (1 + std::abs(e.x)); }),
      tabled(
          "Swish", [](auto e) { return e.x / (1 + e.exp(-e.alpha * e.x)); }, 1),
      tabled("Tanh", [](auto e) { return e.tanh(e.x); }),
      tabled(
          "ThresholdedRelu", [](auto e) { return e.x > e.alpha ? e.x : 0; }, 1),
      // Only recurrent cells use these three.
      tabled(
          "Affine", [](auto e) { return e.alpha * e.x + e.beta; }, 1),
      tabled("Relu", [](auto e) { return e.x < 0 ? 0 : e.x; }),
      tabled(
          "ScaledTanh", [](auto e) { return e.alpha * e.tanh(e.beta * e.x); }, 1, 1),
  };
}

std::vector<UnaryFunction> mathematics() {
  return {
      tabled("Abs", [](auto e) { return std::abs(e.x); }),
      tabled("Ceil", [](auto e) { return std::ceil(e.x); }),
      tabled("Erf", [](auto e) { return e.erf(e.x); }),
      tabled("Exp", [](auto e) { return e.exp(e.x); }),
      tabled("Floor", [](auto e) { return std::floor(e.x); }),
      tabled("Log", [](auto e) { return e.log(e.x); }),
      tabled("Neg", [](auto e) { return -e.x; }),
      tabled("Reciprocal", [](auto e) { return 1 / e.x; }),
      tabled("Round", [](auto e) { return std::nearbyint(e.x); }),
      // Its threshold is "alpha" and its bias "beta".
      tabled(
          "Shrink", [](auto e) { return std::abs(e.x) > e.alpha ? e.x - (e.x > 0 ? e.beta : -e.beta) : 0; },
          0.5F),
      tabled("Sign", [](auto e) { return std::abs(e.x) > 0 ? std::copysign(1.0F, e.x) : e.x; }),
      tabled("Sqrt", [](auto e) { return std::sqrt(e.x); }),
      untabled("Acos", [](auto e) { return std::acos(e.x); }),
      untabled("Acosh", [](auto e) { return std::acosh(e.x); }),
      untabled("Asin", [](auto e) { return std::asin(e.x); }),
      untabled("Asinh", [](auto e) { return std::asinh(e.x); }),
      untabled("Atan", [](auto e) { return std::atan(e.x); }),
      untabled("Atanh", [](auto e) { return std::atanh(e.x); }),
      untabled("Cos", [](auto e) { return std::cos(e.x); }),
      untabled("Cosh", [](auto e) { return std::cosh(e.x); }),
      untabled("Sin", [](auto e) { return std::sin(e.x); }),
      untabled("Sinh", [](auto e) { return std::sinh(e.x); }),
      untabled("Tan", [](auto e) { return std::tan(e.x); }),
  };
}

const std::map<std::string_view, UnaryFunction>& functions() {
  static const auto kByName = [] {
    std::map<std::string_view, UnaryFunction> by_name;
    for (const auto list : {activations, mathematics}) {
      for (const UnaryFunction& function : list()) by_name.emplace(function.name, function);
    }
    return by_name;
  }();
  return kByName;
}

std::vector<TensorInfo> infer_unary(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  if (input.type != Type::kFloat64) require_float(input);
  Shape shape = input.shape;
  if (shape.empty() && node.attributes.flag("least_rank")) shape = {1};
  return {{input.real_type(), shape}};
}

Kernel prepare_unary(const Graph& graph, const Node& node) {
  const BoundUnary unary = BoundUnary::of(node);
  const int64_t count = element_count(graph.output(node).shape);
  if (graph.output(node).type == Type::kFloat32) {
    return [=](const Operands& operands) { unary(operands.in<float>(0), operands.out<float>(), count); };
  }
  return [=](const Operands& operands) {
    unary.function->on_doubles(operands.in<double>(0), operands.out<double>(), count, unary.alpha,
                               unary.beta);
  };
}

}  // namespace

const UnaryFunction* find_unary(std::string_view name) {
  const auto found = functions().find(name);
  return found != functions().end() ? &found->second : nullptr;
}

BoundUnary BoundUnary::of(const Node& node) {
  const UnaryFunction* function = &functions().at(node.op);
  return {function, node.attributes.get<float>("alpha", function->default_alpha),
          node.attributes.get<float>("beta", function->default_beta)};
}

std::vector<Operator> unary_operators() {
  std::vector<Operator> operators;
  for (const auto& [name, function] : functions()) {
    operators.push_back(
        {.name = name, .infer = infer_unary, .prepare = prepare_unary, .layout = LayoutRule::kElementwise});
  }
  return operators;
}

}  // namespace staffa
