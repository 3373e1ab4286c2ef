// Element-wise operators, reductions, normalisation and matrix products.
#include "formats/mnn/rules.h"

namespace staffa::mnn {
namespace {

ValueId unary(NodeLowering& n, const Op& op, ValueId x) {
  const auto name = meaning_of<std::string>(
      "opType", op.integer(0),
      {{0, "Abs"},   {1, "Neg"},      {2, "Floor"},  {3, "Ceil"},        {4, "Square"},    {5, "Sqrt"},
       {6, "Rsqrt"}, {7, "Exp"},      {8, "Log"},    {9, "Sin"},         {10, "Cos"},      {11, "Tan"},
       {12, "Asin"}, {13, "Acos"},    {14, "Atan"},  {15, "Reciprocal"}, {17, "Softplus"}, {18, "Acosh"},
       {19, "Sinh"}, {20, "Asinh"},   {21, "Atanh"}, {22, "Sign"},       {23, "Round"},    {24, "Cosh"},
       {25, "Erf"},  {29, "Sigmoid"}, {30, "Tanh"},  {31, "HardSwish"},  {32, "TanhGelu"}, {33, "Gelu"},
       {34, "Swish"}});
  if (name == "Square") return n.mul(x, x);
  // MNN rounds a half away from zero, and ONNX to even.
  if (name == "Round")
    return n.mul(n.as_onnx("Sign", {x}), n.as_onnx("Floor", {n.add(n.as_onnx("Abs", {x}), n.number(0.5))}));
  if (name == "Rsqrt") return n.as_onnx("Reciprocal", {n.as_onnx("Sqrt", {x})});
  return name == "TanhGelu" ? n.as_onnx("Gelu", {x}, {{"approximate", "tanh"}}) : n.as_onnx(name, {x});
}

ValueId combined(NodeLowering& n, const std::string& name, ValueId a, ValueId b) {
  const bool are_floats = is_float(n.type(a));
  if (name == "NotEqual") return n.logical_not(n.equal(a, b));
  if (name == "Mod") return n.as_onnx("Mod", {a, b}, {{"fmod", int64_t{are_floats}}});
  if (name == "SquaredDifference") {
    const ValueId difference = n.sub(a, b);
    return n.mul(difference, difference);
  }
  if (name == "FloorMod") return n.sub(a, n.mul(combined(n, "FloorDiv", a, b), b));
  if (name != "FloorDiv") return n.as_onnx(name, {a, b});
  return are_floats ? n.as_onnx("Floor", {n.div(a, b)}) : n.div(n.sub(a, n.as_onnx("Mod", {a, b})), b);
}

ValueId binary(NodeLowering& n, const Op& op, ValueId x) {
  const auto name = meaning_of<std::string>("opType", op.integer(0),
                                            {{0, "Add"},
                                             {1, "Sub"},
                                             {2, "Mul"},
                                             {6, "Pow"},
                                             {7, "Div"},
                                             {8, "Min"},
                                             {9, "Max"},
                                             {10, "Greater"},
                                             {11, "GreaterOrEqual"},
                                             {12, "Less"},
                                             {13, "FloorDiv"},
                                             {14, "SquaredDifference"},
                                             {15, "Equal"},
                                             {16, "LessOrEqual"},
                                             {17, "FloorMod"},
                                             {19, "Mod"},
                                             {22, "NotEqual"}});
  const ValueId result = combined(n, name, x, n.input(1));
  return meaning_of<bool>("activationType", op.integer(2), {{0, false}, {1, true}}) ? clip_to(n, result, 0)
                                                                                    : result;
}

ValueId eltwise(NodeLowering& n, const Op& op, ValueId) {
  const auto name =
      meaning_of<std::string>("type", op.choice(0), {{0, "Mul"}, {1, "Add"}, {2, "Max"}, {3, "Sub"}});
  Floats factors = op.settings().numbers<float>(1);
  factors.resize(n.inputs().size(), 1);
  ValueId result = n.times(n.input(0), factors[0]);
  for (size_t i = 1; i < factors.size(); ++i)
    result = n.as_onnx(name, {result, n.times(n.input(i), factors[i])});
  return result;
}

// Multiplies each channel by a QuantizedFloatParam's factor for it.
ValueId rescaled(NodeLowering& n, const FlatTable& steps, ValueId x) {
  enum Slot : uint8_t { kFactors = 3, kZeroPoint = 6 };
  if (steps.flag(kZeroPoint)) n.refuse("only its symmetric form is supported");
  const Floats factors = steps.numbers<float>(kFactors);
  const bool is_uniform = !factors.empty() && factors == Floats(factors.size(), factors[0]);
  return n.mul(x, is_uniform ? n.number(factors[0]) : reals_as(n, factors, {-1, 1, 1}));
}

ValueId from_steps(NodeLowering& n, const Op& op, ValueId x) { return rescaled(n, op.settings(), x); }
ValueId to_steps(NodeLowering& n, const Op& op, ValueId x) {
  return clip_to(n, rescaled(n, op.settings(), x), INT8_MIN, INT8_MAX);
}

// MNN adds, whatever the type says; early files leave it at its default, the product.
ValueId sum_of_steps(NodeLowering& n, const Op& op, ValueId x) {
  const ValueId a = rescaled(n, op.settings().table(1), x);
  const ValueId sum = n.add(a, rescaled(n, op.settings().table(2), n.input(1)));
  return clip_to(n, rescaled(n, op.settings().table(3), sum), INT8_MIN, INT8_MAX);
}

ValueId leaky(NodeLowering& n, ValueId x, float slope) {
  return slope == 0 ? clip_to(n, x, 0) : n.as_onnx("LeakyRelu", {x}, {{"alpha", slope}});
}

ValueId parametric_relu(NodeLowering& n, const Op& op, ValueId x) {
  const Floats slopes = op.settings().numbers<float>(1);
  if (slopes.size() == 1) return leaky(n, x, slopes[0]);
  const ValueId pixels = n.move_axis(x, 1, -1);
  return n.move_axis(n.emit("PRelu", {pixels, reals_as(n, slopes)}), -1, 1);
}

ValueId scale_and_shift(NodeLowering& n, ValueId x, const Floats& factors, Floats shifts) {
  shifts.resize(factors.size());
  return n.emit("BatchNorm",
                {x, reals_as(n, factors), reals_as(n, shifts), reals_as(n, Floats(factors.size())),
                 reals_as(n, Floats(factors.size(), 1))},
                {{"epsilon", 0.0F}});
}

ValueId scale(NodeLowering& n, const Op& op, ValueId x) {
  if (op.settings().has_beyond(3))
    n.refuse("its weights are in another file; convert it without --saveExternalData");
  return scale_and_shift(n, x, op.settings().numbers<float>(1), op.settings().numbers<float>(2));
}

ValueId normalize(NodeLowering& n, const Op& op, ValueId x) {
  const ValueId squares = n.reduce("Sum", n.mul(x, x), op.integer(0) != 0 ? Ints{1, 2, 3} : Ints{1});
  const ValueId unit = n.div(x, n.emit("Sqrt", {n.add(squares, n.number(op.real(2)))}));
  return n.mul(unit, reals_as(n, op.settings().numbers<float>(3), {-1, 1, 1}));
}

ValueId local_response(NodeLowering& n, const Op& op, ValueId x) {
  meaning_of<bool>("regionType", op.integer(0), {{0, true}});
  return n.as_onnx(
      "LRN", {x},
      {{"size", op.integer(1)}, {"alpha", op.real(2)}, {"beta", op.real(3)}, {"bias", op.real(4, 1)}});
}

// It works on as many last axes as it lists.
ValueId layer_norm(NodeLowering& n, const Op& op, ValueId x) {
  enum Slot : uint8_t { kGroups = 4, kExternal = 5, kSkipsMean = 6, kKnownSlots = 7 };
  const int64_t axes = std::ssize(op.integers(0));
  const bool has_weights = op.settings().has(2);
  if (op.integer(kGroups, 1) != 1 || op.settings().has(kExternal) || op.settings().flag(kSkipsMean) ||
      op.settings().has_beyond(kKnownSlots) || axes == 0 || (has_weights && axes > 1)) {
    n.refuse("only its plain form is supported");
  }
  const auto weights = [&](int slot) {
    return op.settings().has(slot) ? reals_as(n, op.settings().numbers<float>(slot)) : kNoValue;
  };
  return n.as_onnx("LayerNormalization", {x, has_weights ? weights(2) : n.number(1), weights(3)},
                   {{"axis", -axes}, {"epsilon", op.real(1)}});
}

ValueId reduction(NodeLowering& n, const Op& op, ValueId x) {
  const auto name = meaning_of<std::string>(
      "operation", op.choice(0),
      {{0, "Sum"}, {1, "L1"}, {2, "SumSquare"}, {3, "Mean"}, {4, "Max"}, {5, "Min"}, {6, "Prod"}});
  const ValueId axes = n.has_input(1) ? n.reshape(n.input(1), {-1}) : n.ints(op.integers(1));
  return n.as_onnx("Reduce" + name, {x, axes}, {{"keepdims", int64_t{op.settings().flag(3)}}});
}

ValueId arg_extreme(NodeLowering& n, const Op& op, ValueId x) {
  if (op.layout == Layout::kPacked || op.integer(0) != 0 || op.integer(1) > 1)
    n.refuse("Caffe's form of it is not supported");
  return n.as_onnx(n.op(), {x}, {{"axis", op.integer(2)}, {"keepdims", int64_t{0}}});
}

ValueId matrix_product(NodeLowering& n, const Op& op, ValueId x) {
  const int first = n.op() == "MatMul" ? 1 : 0;
  const auto operand = [&](ValueId id, int slot) {
    return op.settings().flag(slot) ? n.move_axis(id, -1, -2) : id;
  };
  const ValueId a = operand(x, first);
  return n.plus(n.matmul(a, operand(n.input(1), first + 1)), n.optional_input(2));
}

ValueId cast(NodeLowering& n, const Op& op, ValueId x) {
  constexpr int64_t kToBool = 10;
  if (op.integer(1) == kToBool) return n.cast(x, Type::kBool);
  const Type type = element_type(op.integer(1));
  return n.cast(x, type == Type::kInt32 ? Type::kInt64 : (is_float(type) ? Type::kFloat32 : type));
}

}  // namespace

std::vector<Rule> arithmetic_rules() {
  using N = NodeLowering&;
  return {
      {"UnaryOp", unary},
      {"BinaryOp", binary},
      {"Eltwise", eltwise},
      {"Int8ToFloat", from_steps, true},
      {"FloatToInt8", to_steps, true},
      {"EltwiseInt8", sum_of_steps, true},
      {"ReLU", [](N n, const Op& op, ValueId x) { return leaky(n, x, op.real(0)); }},
      {"ReLU6", [](N n, const Op& op, ValueId x) { return clip_to(n, x, op.real(0), op.real(1, 6)); }},
      {"PReLU", parametric_relu, true},
      {"ELU", [](N n, const Op& op, ValueId x) { return n.as_onnx("Elu", {x}, {{"alpha", op.real(0)}}); }},
      {"Selu",
       [](N n, const Op& op, ValueId x) {
         return n.as_onnx("Selu", {x}, {{"gamma", op.real(0)}, {"alpha", op.real(1)}});
       }},
      {"Sigmoid", [](N n, const Op&, ValueId x) { return n.as_onnx("Sigmoid", {x}); }},
      {"TanH", [](N n, const Op&, ValueId x) { return n.as_onnx("Tanh", {x}); }},
      {"Softmax", [](N n, const Op& op, ValueId x) { return n.softmax(x, op.integer(0)); }},
      {"Scale", scale, true},
      {"Normalize", normalize, true},
      {"LRN", local_response, true},
      {"LayerNorm", layer_norm},
      {"Reduction", reduction},
      {"ArgMax ArgMin", arg_extreme},
      {"MatMul BatchMatMul", matrix_product},
      {"Cast", cast},
      {"CastLike", [](N n, const Op&, ValueId x) { return n.cast(x, n.type(n.input(1))); }},
      {"Select",
       [](N n, const Op&, ValueId x) { return n.where(n.cast(x, Type::kBool), n.input(1), n.input(2)); }},
  };
}

}  // namespace staffa::mnn
