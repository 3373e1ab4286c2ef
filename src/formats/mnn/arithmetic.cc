// Element-wise operators, reductions, normalisation and matrix products.
#include "formats/mnn/rules.h"

namespace staffa::mnn {
namespace {

ValueId unary(NodeLowering& n, const Layer& layer, ValueId x) {
  const auto name = meaning_of<std::string>(
      "opType", layer.integer(UnaryOpField::kOpType),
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
  // The converter writes this for ONNX's `fmod`, and on integers that is what MNN computes.
  if (name == "FloorMod" && !are_floats) return n.as_onnx("Mod", {a, b}, {{"fmod", int64_t{1}}});
  if (name == "FloorMod") return n.sub(a, n.mul(combined(n, "FloorDiv", a, b), b));
  if (name != "FloorDiv") return n.as_onnx(name, {a, b});
  return are_floats ? n.as_onnx("Floor", {n.div(a, b)}) : n.div(n.sub(a, n.as_onnx("Mod", {a, b})), b);
}

ValueId binary(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum BinaryOpField;
  const auto name = meaning_of<std::string>("opType", layer.integer(kOpType),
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
  return meaning_of<bool>("activationType", layer.integer(kActivationType), {{0, false}, {1, true}})
             ? clip_to(n, result, 0)
             : result;
}

ValueId eltwise(NodeLowering& n, const Layer& layer, ValueId) {
  using enum EltwiseField;
  const Op op = meaning_of<Op>("type", layer.choice(kType),
                               {{0, Op::kMul}, {1, Op::kAdd}, {2, Op::kMax}, {3, Op::kSub}});
  Floats factors = layer.settings().numbers<float>(kCoeff);
  factors.resize(n.inputs().size(), 1);
  ValueId result = n.times(n.input(0), factors[0]);
  for (size_t i = 1; i < factors.size(); ++i) result = n.emit(op, {result, n.times(n.input(i), factors[i])});
  return result;
}

// Multiplies each channel by a QuantizedFloatParam's factor for it.
ValueId rescaled(NodeLowering& n, const FlatTable& steps, ValueId x) {
  if (steps.flag(QuantizedFloatField::kZeroPoint)) n.refuse("only its symmetric form is supported");
  const Floats factors = steps.numbers<float>(QuantizedFloatField::kTensorScale);
  const bool is_uniform = !factors.empty() && factors == Floats(factors.size(), factors[0]);
  return n.mul(x, is_uniform ? n.number(factors[0]) : reals_as(n, factors, {-1, 1, 1}));
}

ValueId from_steps(NodeLowering& n, const Layer& layer, ValueId x) {
  return rescaled(n, layer.settings(), x);
}
ValueId to_steps(NodeLowering& n, const Layer& layer, ValueId x) {
  return clip_to(n, rescaled(n, layer.settings(), x), INT8_MIN, INT8_MAX);
}

// MNN adds, whatever the type says; early files leave it at its default, the product.
ValueId sum_of_steps(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum EltwiseInt8Field;
  const ValueId a = rescaled(n, layer.settings().table(kInputQuan0), x);
  const ValueId sum = n.add(a, rescaled(n, layer.settings().table(kInputQuan1), n.input(1)));
  return clip_to(n, rescaled(n, layer.settings().table(kOutputQuan), sum), INT8_MIN, INT8_MAX);
}

ValueId leaky(NodeLowering& n, ValueId x, float slope) {
  return slope == 0 ? clip_to(n, x, 0) : n.as_onnx("LeakyRelu", {x}, {{"alpha", slope}});
}

ValueId parametric_relu(NodeLowering& n, const Layer& layer, ValueId x) {
  const Floats slopes = layer.settings().numbers<float>(PReluField::kSlope);
  if (slopes.size() == 1) return leaky(n, x, slopes[0]);
  const ValueId pixels = n.move_axis(x, 1, -1);
  return n.move_axis(n.emit(Op::kPRelu, {pixels, reals_as(n, slopes)}), -1, 1);
}

ValueId scale_and_shift(NodeLowering& n, ValueId x, const Floats& factors, Floats shifts) {
  shifts.resize(factors.size());
  return n.emit(Op::kBatchNorm,
                {x, reals_as(n, factors), reals_as(n, shifts), reals_as(n, Floats(factors.size())),
                 reals_as(n, Floats(factors.size(), 1))},
                {{"epsilon", 0.0F}});
}

ValueId scale(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum ScaleField;
  if (layer.settings().has_beyond(kExternal))
    n.refuse("its weights are in another file; convert it without --saveExternalData");
  return scale_and_shift(n, x, layer.settings().numbers<float>(kScaleData),
                         layer.settings().numbers<float>(kBiasData));
}

ValueId normalize(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum NormalizeField;
  const ValueId squares =
      n.reduce(Op::kReduceSum, n.mul(x, x), layer.integer(kAcrossSpatial) != 0 ? Ints{1, 2, 3} : Ints{1});
  const ValueId unit = n.div(x, n.emit(Op::kSqrt, {n.add(squares, n.number(layer.real(kEps)))}));
  return n.mul(unit, reals_as(n, layer.settings().numbers<float>(kScale), {-1, 1, 1}));
}

ValueId local_response(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum LrnField;
  meaning_of<bool>("regionType", layer.integer(kRegionType), {{0, true}});
  return n.as_onnx("LRN", {x},
                   {{"size", layer.integer(kLocalSize)},
                    {"alpha", layer.real(kAlpha)},
                    {"beta", layer.real(kBeta)},
                    {"bias", layer.real(kBias, 1)}});
}

// It works on as many last axes as it lists.
ValueId layer_norm(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum LayerNormField;
  const int64_t axes = std::ssize(layer.integers(kAxis));
  const bool has_weights = layer.settings().has(kGamma);
  if (layer.integer(kGroup, 1) != 1 || layer.settings().has(kExternal) ||
      layer.settings().flag(kUseRmsNorm) || layer.settings().has_beyond(kNewer) || axes == 0 ||
      (has_weights && axes > 1)) {
    n.refuse("only its plain form is supported");
  }
  const auto weights = [&](FlatSlot slot) {
    return layer.settings().has(slot) ? reals_as(n, layer.settings().numbers<float>(slot)) : kNoValue;
  };
  return n.as_onnx("LayerNormalization", {x, has_weights ? weights(kGamma) : n.number(1), weights(kBeta)},
                   {{"axis", -axes}, {"epsilon", layer.real(kEpsilon)}});
}

ValueId reduction(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum ReductionField;
  const auto name = meaning_of<std::string>(
      "operation", layer.choice(kOperation),
      {{0, "Sum"}, {1, "L1"}, {2, "SumSquare"}, {3, "Mean"}, {4, "Max"}, {5, "Min"}, {6, "Prod"}});
  const ValueId axes = n.has_input(1) ? n.reshape(n.input(1), {-1}) : n.ints(layer.integers(kDim));
  return n.as_onnx("Reduce" + name, {x, axes}, {{"keepdims", int64_t{layer.settings().flag(kKeepDims)}}});
}

ValueId arg_extreme(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum ArgMaxField;
  if (layer.layout == Layout::kPacked || layer.integer(kOutMaxVal) != 0 || layer.integer(kTopK) > 1)
    n.refuse("Caffe's form of it is not supported");
  return n.as_onnx(n.op(), {x}, {{"axis", layer.integer(kAxis)}, {"keepdims", int64_t{0}}});
}

ValueId matrix_product(NodeLowering& n, const Layer& layer, ValueId x) {
  const auto operand = [&](ValueId id, MatMulField plain, BatchMatMulField batched) {
    return layer.settings().flag(n.op() == "MatMul" ? FlatSlot(plain) : batched) ? n.move_axis(id, -1, -2)
                                                                                 : id;
  };
  const ValueId a = operand(x, MatMulField::kTransposeA, BatchMatMulField::kAdjX);
  const ValueId b = operand(n.input(1), MatMulField::kTransposeB, BatchMatMulField::kAdjY);
  return n.plus(n.matmul(a, b), n.optional_input(2));
}

ValueId cast(NodeLowering& n, const Layer& layer, ValueId x) {
  constexpr int64_t kToBool = 10;
  if (layer.integer(CastField::kDstT) == kToBool) return n.cast(x, Type::kBool);
  const Type type = element_type(layer.integer(CastField::kDstT));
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
      {"ReLU", [](N n, const Layer& layer, ValueId x) { return leaky(n, x, layer.real(ReluField::kSlope)); }},
      {"ReLU6",
       [](N n, const Layer& layer, ValueId x) {
         return clip_to(n, x, layer.real(Relu6Field::kMinValue), layer.real(Relu6Field::kMaxValue, 6));
       }},
      {"PReLU", parametric_relu, true},
      {"ELU", [](N n, const Layer& layer,
                 ValueId x) { return n.as_onnx("Elu", {x}, {{"alpha", layer.real(EluField::kAlpha)}}); }},
      {"Selu",
       [](N n, const Layer& layer, ValueId x) {
         return n.as_onnx(
             "Selu", {x},
             {{"gamma", layer.real(SeluField::kScale)}, {"alpha", layer.real(SeluField::kAlpha)}});
       }},
      {"Sigmoid", [](N n, const Layer&, ValueId x) { return n.as_onnx("Sigmoid", {x}); }},
      {"TanH", [](N n, const Layer&, ValueId x) { return n.as_onnx("Tanh", {x}); }},
      {"Softmax",
       [](N n, const Layer& layer, ValueId x) { return n.softmax(x, layer.integer(AxisField::kAxis)); }},
      {"Scale", scale, true},
      {"Normalize", normalize, true},
      {"LRN", local_response, true},
      {"LayerNorm", layer_norm},
      {"Reduction", reduction},
      {"ArgMax ArgMin", arg_extreme},
      {"MatMul BatchMatMul", matrix_product},
      {"Cast", cast},
      {"CastLike", [](N n, const Layer&, ValueId x) { return n.cast(x, n.type(n.input(1))); }},
      {"Select",
       [](N n, const Layer&, ValueId x) { return n.where(n.cast(x, Type::kBool), n.input(1), n.input(2)); }},
  };
}

}  // namespace staffa::mnn
