// Pools, and the operators that work along lines: softmax, LayerNorm and reductions.
#include <algorithm>
#include <cmath>

#include "backends/opencl/rules.h"
#include "ops/normalization.h"
#include "ops/pool.h"
#include "ops/reduce.h"

namespace staffa::opencl {
namespace {

// A kernel built on lines.cl.
class LineCall {
 public:
  // The kernel reads each line `passes` times. With a single pass, there is one result for each line.
  LineCall(Builder& builder, std::string_view kernel, TensorId x, const AxisSplit& split,
           const Finish& finish, int passes)
      : builder_(builder),
        split_(split),
        is_along_(split.inner == 1),
        lanes_(is_along_ && passes == 1
                   ? widest_dividing(split.length, builder.target().lanes)
                   : finish.width(is_along_ ? split.length : split.inner, builder.target().lanes)),
        call(builder.call({"teams", "lines", kernel}, lanes_)) {
    call.define("ALONG", is_along_);
    call.form_teams(team(), builder.target().wave);
    call.input("x", x, {passes * split.lines() * split.length, lanes_});
    call.axis("inner_vectors", inner_vectors());
    call.number("length", split.length);
    call.number("inner", split.inner);
    finish.write(call, is_along_ && passes == 1 ? 1 : lanes_);
  }

  void launch() && { builder_.launch(std::move(call), split_.outer * inner_vectors(), 1); }

 private:
  int64_t inner_vectors() const { return is_along_ ? 1 : split_.inner / lanes_; }
  // Each member gets two loads or more, and a few members are not worth their barriers.
  int team() const {
    constexpr int kLeastTeam = 8;
    const int members = largest_team(builder_.target(), split_.length / (is_along_ ? lanes_ : 1) / 2);
    return members >= kLeastTeam ? members : 1;
  }

  Builder& builder_;
  AxisSplit split_;
  bool is_along_;
  int lanes_;

 public:
  KernelCall call;
};

struct Fold {
  std::string_view formula;
  float initial;
};
constexpr Fold kSum = {"Add", 0};
constexpr Fold kLargest = {"Max", -INFINITY};

void launch_fold(Builder& builder, TensorId x, const AxisSplit& split, const Fold& fold,
                 const Finish& finish) {
  LineCall lines(builder, "reduce", x, split, finish, 1);
  lines.call.define("COMBINE", fold.formula);
  lines.call.real("initial", fold.initial);
  std::move(lines).launch();
}

Finish::Step division_by(int64_t terms) { return {"Div", {Own(), static_cast<float>(terms)}}; }

Places divisors_of(Builder& builder, const Window& window, Divisor divisor) {
  Floats table;
  for (int64_t y = 0; y < window.rows.out; ++y) {
    for (int64_t x = 0; x < window.columns.out; ++x) {
      table.push_back(static_cast<float>(average_divisor(window, divisor, y, x)));
    }
  }
  const int64_t count = std::ssize(table);
  return {builder.add_constant(Tensor::from(Type::kFloat32, {count}, table)),
          {window.batch, count, window.channels},
          {0, 1, 0}};
}

void add_pool(Builder& builder, const Node& node) {
  const Window window = pool_window(builder.graph(), node);
  const bool takes_largest = node.op == Op::kMaxPool;
  const TensorId x = builder.input(node, 0);
  Finish finish = builder.finish(node);
  if (node.parameters.as<PoolParameters>().kernel.empty()) {
    if (!takes_largest) finish.prepend(division_by(average_divisor(window, divisor_of(node), 0, 0)));
    return launch_fold(builder, x, {window.batch, window.taps(), window.channels},
                       takes_largest ? kLargest : kSum, finish);
  }
  if (!takes_largest) finish.prepend({"Div", {Own(), divisors_of(builder, window, divisor_of(node))}});
  const int lanes = finish.width(window.channels, builder.target().lanes);
  KernelCall call = builder.call({"pool"}, lanes);
  call.define("LARGEST", takes_largest);
  call.input(
      "x", x,
      {window.batch * taps_inside(window.rows) * taps_inside(window.columns) * window.channels, lanes});
  call.window(window);
  finish.write(call, lanes);
  builder.launch(std::move(call), window.channels / lanes, window.output_pixels());
}

void add_softmax(Builder& builder, const Node& node) {
  const Finish finish = builder.finish(node);
  LineCall(builder, "softmax", builder.input(node, 0), softmax_split(builder.graph(), node), finish, 3)
      .launch();
}

void add_layer_norm(Builder& builder, const Node& node) {
  const Shape& shape = builder.graph().output(node).shape;
  Finish finish = builder.finish(node);
  if (node.has_input(2)) finish.prepend({"Add", {Own(), builder.operand(node.inputs[2], shape)}});
  if (node.has_input(1)) finish.prepend({"Mul", {Own(), builder.operand(node.inputs[1], shape)}});
  const auto& p = node.parameters.as<LayerNormParameters>();
  LineCall lines(builder, "layer_norm", builder.input(node, 0), layer_norm_split(builder.graph(), node),
                 finish, p.is_uncentered ? 2 : 3);
  lines.call.number("is_centered", p.is_uncentered ? 0 : 1);
  lines.call.real("epsilon", p.epsilon);
  std::move(lines).launch();
}

// Each run of neighbouring axes is folded by a launch, the innermost first.
void add_reduction(Builder& builder, const Node& node) {
  using enum Op;
  static const std::map<Op, Fold> kFolds = {{kReduceSum, kSum},
                                            {kReduceMean, kSum},
                                            {kReduceProd, {"Mul", 1}},
                                            {kReduceMax, kLargest},
                                            {kReduceMin, {"Min", INFINITY}}};
  const Shape& shape = builder.graph().input(node, 0).shape;
  const std::vector<bool> reduced = reduced_axes(builder.graph(), node);
  std::vector<AxisSplit> passes;
  int64_t inner = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (!reduced[d]) {
      inner *= shape[d];
    } else if (!passes.empty() && passes.back().inner == inner) {
      passes.back() = {passes.back().outer / shape[d], passes.back().length * shape[d], inner};
    } else {
      passes.push_back({element_count(std::span(shape).first(d)), shape[d], inner});
    }
  }
  if (passes.empty()) passes.push_back({1, 1, inner});

  TensorId x = builder.input(node, 0);
  for (const AxisSplit& pass : std::span(passes).first(passes.size() - 1)) {
    const TensorId partial = builder.add_tensor({Type::kFloat32, pass.lines()});
    launch_fold(builder, x, pass, kFolds.at(node.op), Finish(Places::dense(partial, pass.lines())));
    x = partial;
  }
  Finish finish = builder.finish(node);
  if (node.op == Op::kReduceMean) finish.prepend(division_by(element_count(shape) / passes.back().lines()));
  launch_fold(builder, x, passes.back(), kFolds.at(node.op), finish);
}

void add_running_sum(Builder& builder, const Node& node) {
  const AxisSplit split =
      AxisSplit::around(builder.graph().output(node).shape, cumulative_axis(builder.graph(), node));
  const auto& p = node.parameters.as<CumulativeParameters>();
  const TensorId x = builder.input(node, 0);
  const Finish finish = builder.finish(node);
  const int lanes = finish.width(split.inner, builder.target().lanes);
  KernelCall call = builder.call({"running_sum"}, lanes);
  call.input("x", x, {finish.results(), lanes});
  call.number("length", split.length);
  call.number("inner", split.inner);
  call.number("reverse", p.reverse ? 1 : 0);
  call.number("is_exclusive", p.is_exclusive ? 1 : 0);
  finish.write(call, lanes);
  builder.launch(std::move(call), split.inner / lanes, split.outer);
}

}  // namespace

Rules line_rules() {
  using enum Op;
  return {{kMaxPool, add_pool},         {kAveragePool, add_pool},    {kSoftmax, add_softmax},
          {kLayerNorm, add_layer_norm}, {kReduceSum, add_reduction}, {kReduceMean, add_reduction},
          {kReduceProd, add_reduction}, {kReduceMax, add_reduction}, {kReduceMin, add_reduction},
          {kCumSum, add_running_sum}};
}

}  // namespace staffa::opencl
