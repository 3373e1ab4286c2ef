// Functions of one float32 or float64 element. Each is an operator of its ONNX name.
#pragma once

#include "ops/operator.h"

namespace staffa {

struct UnaryFunction {
  template <typename T>
  using Map = void (*)(const T* input, T* output, int64_t count, T alpha, T beta);

  Op op;
  Map<float> on_floats;
  Map<double> on_doubles;
  // The same bits on every machine. Null for the trigonometric functions, which get no fixed-point table.
  Map<double> portable;
  float default_alpha = 0;
  float default_beta = 0;
};

// Null for any other operator.
const UnaryFunction* find_unary(Op op);
std::vector<Op> unary_functions();

// A function with its settings.
struct BoundUnary {
  static BoundUnary of(const Node& node);

  void operator()(const float* input, float* output, int64_t count) const {
    function->on_floats(input, output, count, alpha, beta);
  }

  const UnaryFunction* function;
  float alpha;
  float beta;
};

}  // namespace staffa
