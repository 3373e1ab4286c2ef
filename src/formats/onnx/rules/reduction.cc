// Reductions, and the losses that are built on them.
#include <cmath>

#include "formats/onnx/rules/rules.h"

namespace staffa::onnx {
namespace {

ValueId reduce_as_stated(NodeLowering& n, Op op, ValueId x, bool keep_axes = false) {
  return n.emit(op, {x, n.ints_from("axes", 1)},
                {{"keepdims", keep_axes ? 1 : n.int_attribute("keepdims", 1)},
                 {"noop_with_empty_axes", n.int_attribute("noop_with_empty_axes", 0)}});
}

ValueId log_sum_exp(NodeLowering& n, ValueId x) {
  const ValueId largest = reduce_as_stated(n, Op::kReduceMax, x, true);
  const ValueId shift =
      n.where(n.less(n.emit(Op::kAbs, {largest}), n.number_like(INFINITY, x)), largest, n.number_like(0, x));
  const ValueId sum = reduce_as_stated(n, Op::kReduceSum, n.emit(Op::kExp, {n.sub(x, shift)}), true);
  // The last sum only drops the axes, if they are to go.
  return reduce_as_stated(n, Op::kReduceSum, n.add(n.emit(Op::kLog, {sum}), shift));
}

Values lower_reduce(NodeLowering& n) { return {reduce_as_stated(n, operator_named(n.op()), n.input(0))}; }
Values lower_l1(NodeLowering& n) { return {reduce_as_stated(n, Op::kReduceSum, absolute(n, n.input(0)))}; }
Values lower_sum_square(NodeLowering& n) {
  return {reduce_as_stated(n, Op::kReduceSum, n.mul(n.input(0), n.input(0)))};
}

// Those with a root or a logarithm take integers as float64.
Values lower_in_floats(NodeLowering& n) {
  const Type type = n.type(n.input(0));
  const ValueId x = is_float(type) ? n.input(0) : n.cast(n.input(0), Type::kFloat64);
  if (n.op() == "ReduceLogSumExp") return {n.cast(log_sum_exp(n, x), type)};
  const bool is_l2 = n.op() == "ReduceL2";
  return {n.cast(
      n.emit(is_l2 ? Op::kSqrt : Op::kLog, {reduce_as_stated(n, Op::kReduceSum, is_l2 ? n.mul(x, x) : x)}),
      type)};
}

ValueId likelihood_loss(NodeLowering& n, ValueId log_chances) {
  const std::string reduction = n.text_attribute("reduction", "mean");
  require(reduction == "none" || reduction == "sum" || reduction == "mean", "'reduction' is ",
          quote(reduction));
  const ValueId zero = n.number_like(0, log_chances);
  const ValueId given = n.cast(n.input(1), Type::kInt64);
  const ValueId ignored = n.equal(given, n.integer(n.int_attribute("ignore_index", INT64_MIN)));
  const ValueId classes = n.where(ignored, n.integer(0), given);
  const ValueId weights =
      n.where(ignored, zero, n.has_input(2) ? n.gather(n.input(2), classes) : n.number_like(1, zero));
  const ValueId picked = n.squeeze(
      n.emit(Op::kGatherElements, {log_chances, n.unsqueeze(classes, {1})}, {{"axis", int64_t{1}}}), {1});
  const ValueId losses = n.mul(n.where(ignored, zero, n.emit(Op::kNeg, {picked})), weights);
  if (reduction == "none") return losses;
  const ValueId sum = n.reduce(Op::kReduceSum, losses, {}, false);
  return reduction == "sum" ? sum : n.div(sum, n.reduce(Op::kReduceSum, weights, {}, false));
}

Values lower_likelihood_loss(NodeLowering& n) { return {likelihood_loss(n, n.input(0))}; }

Values lower_cross_entropy(NodeLowering& n) {
  const ValueId log_chances = log_softmax(n, n.input(0), 1);
  return {likelihood_loss(n, log_chances), log_chances};
}

}  // namespace

std::vector<Rule> reduction_rules() {
  constexpr std::string_view kSettings = "axes keepdims noop_with_empty_axes";
  return {
      {"ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", lower_reduce, 2, kSettings},
      {"ReduceL1", lower_l1, 2, kSettings},
      {"ReduceSumSquare", lower_sum_square, 2, kSettings},
      {"ReduceL2 ReduceLogSum ReduceLogSumExp", lower_in_floats, 2, kSettings},
      {"CumProd CumSum", as_it_is, 2, "exclusive reverse"},
      {"NegativeLogLikelihoodLoss", lower_likelihood_loss, 3, "ignore_index reduction"},
      {"SoftmaxCrossEntropyLoss", lower_cross_entropy, 3, "ignore_index reduction"},
  };
}

}  // namespace staffa::onnx
