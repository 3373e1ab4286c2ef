#include "passes/line_statistics.h"

#include "ops/operator.h"

namespace staffa {
namespace {

// The first and the last of the axes in input 1, if they are in a row and all counted from one end.
std::optional<std::pair<int64_t, int64_t>> listed_run_of_axes(const Graph& graph, const Node& node) {
  const Tensor* listed = graph.constant_input(node, 1);
  if (listed == nullptr || listed->type() != Type::kInt64 || listed->count() == 0) return std::nullopt;
  Ints axes = listed->converted<int64_t>();
  std::ranges::sort(axes);
  const auto has_gap = [](int64_t a, int64_t b) { return a == b || b == 0 || b - 1 != a; };
  if (std::ranges::adjacent_find(axes, has_gap) != axes.end()) return std::nullopt;
  return std::pair(axes.front(), axes.back());
}

// It changes no variance, unless rounding has made that negative.
bool only_removes_negatives(const Node& node) {
  const Clamp clamp = node.clamp();
  return clamp.low <= 0 && clamp.high == Clamp().high;
}

std::optional<LineStatistic> raised_to(LineStatistic statistic, double power) {
  if (statistic.kind == LineStatistic::kSpread) {
    statistic.power *= power;
    return statistic;
  }
  if (statistic.kind != LineStatistic::kMean || power != 2) return std::nullopt;
  statistic.kind = LineStatistic::kSquaredMean;
  return statistic;
}

}  // namespace

LineStatistics::LineStatistics(const Graph& graph, const Matcher& matcher, KnownSizes& sizes)
    : graph_(graph), matcher_(matcher), sizes_(sizes), statistics_(graph.values.size()) {
  for (const Node& node : graph.nodes) {
    if (node.inputs.empty() || std::ranges::count(node.inputs, kNoValue) > 0) continue;
    if (matcher.producer(node.outputs[0]) != nullptr) statistics_[node.outputs[0]] = derive(node);
  }
}

bool LineStatistics::is_mean(ValueId id, ValueId x, const LineStatistic& lines) const {
  const Found& mean = statistics_[id];
  return mean && mean->kind == LineStatistic::kMean && mean->keeps_axes && mean->of == x &&
         has_same_lines(*mean, lines);
}

ValueId LineStatistics::uncentered(ValueId id, const LineStatistic& lines) const {
  const Node* node = matcher_.producer(id, Op::kSub, 2);
  return node != nullptr && is_mean(node->inputs[1], node->inputs[0], lines) ? node->inputs[0] : kNoValue;
}

LineStatistics::Found LineStatistics::derive(const Node& node) const {
  if (node.op == Op::kSub && node.inputs.size() == 2) return variance(node);
  const Found& first = statistics_[node.inputs[0]];
  if (node.op == Op::kClip && node.inputs.size() == 1) {
    return first && first->kind == LineStatistic::kVariance && only_removes_negatives(node) ? first : Found();
  }
  if (node.limits || node.inputs.size() > 2) return std::nullopt;
  if (Found reduced = reduction(node)) return reduced;
  if (node.inputs.size() == 1) {
    if (!first || (node.op != Op::kSqrt && node.op != Op::kReciprocal)) return std::nullopt;
    return raised_to(*first, node.op == Op::kSqrt ? 0.5 : -1);
  }
  if (!first) {
    const Found& second = statistics_[node.inputs[1]];
    return second ? with_number(node, 1, *second) : std::nullopt;
  }
  if (node.op == Op::kMul && node.inputs[0] == node.inputs[1]) return raised_to(*first, 2);
  if (node.op == Op::kUnsqueeze || node.op == Op::kReshape || node.op == Op::kExpand)
    return with_axes_restored(node, *first);
  return with_number(node, 0, *first);
}

LineStatistics::Found LineStatistics::reduction(const Node& node) const {
  // tf2onnx writes a mean over every axis from the third on as a global pool.
  const auto& pool =
      node.op == Op::kAveragePool ? std::optional(node.parameters.as<PoolParameters>()) : std::nullopt;
  if (pool && pool->kernel.empty() && !pool->channels_last && !pool->only_sums)
    return LineStatistic{.of = node.inputs[0], .first_axis = 2};
  if (node.op != Op::kReduceMean && node.op != Op::kReduceSum) return std::nullopt;
  const auto axes = listed_run_of_axes(graph_, node);
  if (!axes) return std::nullopt;
  return LineStatistic{.kind = node.op == Op::kReduceSum ? LineStatistic::kSum : LineStatistic::kMean,
                       .of = node.inputs[0],
                       .first_axis = axes->first,
                       .last_axis = axes->second,
                       .keeps_axes = node.parameters.as<ReduceParameters>().keeps_axes};
}

LineStatistics::Found LineStatistics::with_axes_restored(const Node& node, LineStatistic statistic) const {
  if (node.op == Op::kUnsqueeze) {
    const auto axes = listed_run_of_axes(graph_, node);
    if (!axes || statistic.keeps_axes ||
        !has_same_lines(statistic, {.first_axis = axes->first, .last_axis = axes->second})) {
      return std::nullopt;
    }
  } else {
    const std::optional<Shape>& result = sizes_.shape(node.outputs[0]);
    const bool expands = node.op == Op::kExpand;
    if (!result || (expands && !statistic.keeps_axes)) return std::nullopt;
    if (result != kept_shape(statistic) && !(expands && result == sizes_.shape(statistic.of)))
      return std::nullopt;
  }
  statistic.keeps_axes = true;
  return statistic;
}

LineStatistics::Found LineStatistics::variance(const Node& node) const {
  const Found& squares = statistics_[node.inputs[0]];
  Found mean = statistics_[node.inputs[1]];
  if (!squares || !mean || squares->kind != LineStatistic::kMean ||
      mean->kind != LineStatistic::kSquaredMean || unsquared(squares->of) != mean->of ||
      squares->keeps_axes != mean->keeps_axes || !has_same_lines(*squares, *mean) ||
      !only_removes_negatives(node)) {
    return std::nullopt;
  }
  mean->kind = LineStatistic::kVariance;
  return mean;
}

// The statistic is the node's input `side`.
LineStatistics::Found LineStatistics::with_number(const Node& node, size_t side,
                                                  LineStatistic statistic) const {
  const std::optional<double> number = matcher_.number(node.inputs[1 - side]);
  // A constant of shape [1] would give an axis to a statistic that has none.
  if (!number || !(statistic.keeps_axes || graph_.input(node, 1 - side).constant->shape().empty()))
    return std::nullopt;
  if (node.op == Op::kAdd) return spread(statistic, *number);
  if (node.op == Op::kMax && *number == 0 && statistic.kind == LineStatistic::kVariance) return statistic;
  if (node.op == Op::kPow && side == 0) return raised_to(statistic, *number);
  if (node.op == Op::kDiv && side == 1) return *number == 1 ? raised_to(statistic, -1) : std::nullopt;
  if (statistic.kind != LineStatistic::kSum || (node.op != Op::kMul && node.op != Op::kDiv))
    return std::nullopt;
  const std::optional<int64_t> length = line_length(statistic);
  const double divisor = node.op == Op::kDiv ? *number : 1 / *number;
  // Within float32's rounding, so that an unbiased variance, which divides by one less, does not pass.
  if (!length || !(std::abs(divisor / static_cast<double>(*length) - 1) < 2e-7)) return std::nullopt;
  statistic.kind = LineStatistic::kMean;
  return statistic;
}

LineStatistics::Found LineStatistics::spread(LineStatistic statistic, double epsilon) const {
  if (!(epsilon >= 0)) return std::nullopt;
  if (statistic.kind == LineStatistic::kVariance) {
    statistic.variance_of = statistic.of;
  } else if (statistic.kind == LineStatistic::kMean && unsquared(statistic.of) != kNoValue) {
    statistic.of = statistic.mean_square_of = unsquared(statistic.of);
    // Under the square, the order of the subtraction makes no difference.
    const Node* difference = matcher_.producer(statistic.of, Op::kSub, 2);
    for (size_t side = 0; side < 2 && difference != nullptr; ++side) {
      if (is_mean(difference->inputs[1 - side], difference->inputs[side], statistic))
        statistic.variance_of = difference->inputs[side];
    }
  } else {
    return std::nullopt;
  }
  statistic.kind = LineStatistic::kSpread;
  statistic.epsilon = epsilon;
  return statistic;
}

// Both are of tensors of one rank, which is that of `a`'s.
bool LineStatistics::has_same_lines(const LineStatistic& a, const LineStatistic& b) const {
  if (a.first_axis == b.first_axis && a.last_axis == b.last_axis) return true;
  const std::optional<Shape>& shape = sizes_.shape(a.of);
  if (!shape) return false;
  const auto from_start = [&](int64_t axis) { return axis < 0 ? axis + std::ssize(*shape) : axis; };
  return from_start(a.first_axis) == from_start(b.first_axis) &&
         from_start(a.last_axis) == from_start(b.last_axis);
}

std::optional<Shape> LineStatistics::kept_shape(const LineStatistic& statistic) const {
  std::optional<Shape> shape = sizes_.shape(statistic.of);
  if (!shape || statistic.first_axis >= std::ssize(*shape)) return std::nullopt;
  const size_t last = normalize_axis(statistic.last_axis, shape->size());
  for (size_t axis = normalize_axis(statistic.first_axis, shape->size()); axis <= last; ++axis)
    (*shape)[axis] = 1;
  return shape;
}

std::optional<int64_t> LineStatistics::line_length(const LineStatistic& statistic) const {
  if (statistic.first_axis == -1) return sizes_.last_size(statistic.of);
  const std::optional<Shape> kept = kept_shape(statistic);
  if (!kept || element_count(*kept) == 0) return std::nullopt;
  return element_count(*sizes_.shape(statistic.of)) / element_count(*kept);
}

ValueId LineStatistics::unsquared(ValueId id) const {
  if (const Node* node = matcher_.producer(id, Op::kPow, 2)) {
    return matcher_.number(node->inputs[1]) == 2 ? node->inputs[0] : kNoValue;
  }
  const Node* node = matcher_.producer(id, Op::kMul, 2);
  return node != nullptr && node->inputs[0] == node->inputs[1] ? node->inputs[0] : kNoValue;
}

}  // namespace staffa
