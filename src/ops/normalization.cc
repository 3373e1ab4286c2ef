#include "ops/normalization.h"

#include <cmath>

namespace staffa {
namespace {

std::vector<TensorInfo> infer_batch_norm(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  require_float(input);
  require(input.shape.size() >= 2, "its input needs a channel axis, but has shape ", input.shape);
  for (size_t i = 1; i <= 4; ++i) {
    const Value& statistic = graph.input(node, i);
    require_float(statistic);
    require(statistic.shape == Shape{input.shape[1]}, quote(statistic.name), " needs shape [", input.shape[1],
            "], but has ", statistic.shape);
  }
  return {{Type::kFloat32, input.shape}};
}

Kernel prepare_batch_norm(const Graph& graph, const Node& node) {
  return
      [split = AxisSplit::around(graph.output(node).shape, 1),
       epsilon = double{node.attributes.get<float>("epsilon", kDefaultEpsilon)}](const Operands& operands) {
        const auto* input = operands.in<float>(0);
        auto* output = operands.out<float>();
        for (int64_t plane = 0; plane < split.outer * split.length; ++plane) {
          const auto statistic = [&](size_t index) {
            return double{operands.in<float>(index)[plane % split.length]};
          };
          const double scale = statistic(1) / std::sqrt(statistic(4) + epsilon);
          const double shift = statistic(2) - statistic(3) * scale;
          for (int64_t i = 0; i < split.inner; ++i) *output++ = static_cast<float>(*input++ * scale + shift);
        }
      };
}

std::vector<TensorInfo> infer_softmax(const Graph& graph, const Node& node) {
  require_float(graph.input(node, 0));
  softmax_split(graph, node);
  return {{Type::kFloat32, graph.input(node, 0).shape}};
}

// Calls `normalize(input, output, largest)` for each line along the axis. Its elements lie `inner` apart.
template <typename T, typename Normalize>
void for_each_line(const AxisSplit& split, const Operands& operands, const Normalize& normalize) {
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    const int64_t start = line / split.inner * split.length * split.inner + line % split.inner;
    const T* input = operands.in<T>(0) + start;
    T largest = input[0];
    for (int64_t i = 0; i < split.length; ++i) largest = std::max(largest, input[i * split.inner]);
    normalize(input, operands.out<T>() + start, largest);
  }
}

Kernel prepare_softmax(const Graph& graph, const Node& node) {
  return [split = softmax_split(graph, node)](const Operands& operands) {
    const int64_t end = split.length * split.inner;
    for_each_line<float>(split, operands, [&](const float* input, float* output, float largest) {
      double sum = 0;
      for (int64_t i = 0; i < end; i += split.inner) sum += output[i] = std::exp(input[i] - largest);
      for (int64_t i = 0; i < end; i += split.inner) output[i] = static_cast<float>(output[i] / sum);
    });
  };
}

Kernel prepare_fixed_softmax(const Graph& graph, const Node& node) {
  return [softmax = FixedSoftmax::of(graph, node)](const Operands& operands) {
    const AxisSplit& split = softmax.split;
    const int64_t end = split.length * split.inner;
    for_each_line<uint8_t>(split, operands, [&](const uint8_t* input, uint8_t* output, uint8_t largest) {
      uint64_t sum = 0;
      for (int64_t i = 0; i < end; i += split.inner) sum += softmax.exp[largest - input[i]];
      const uint64_t factor = softmax.numerator / sum;
      for (int64_t i = 0; i < end; i += split.inner) {
        output[i] = softmax.output(
            static_cast<int32_t>((softmax.exp[largest - input[i]] * factor + (1U << 31)) >> 32));
      }
    });
  };
}

}  // namespace

AxisSplit AxisSplit::around(const Shape& shape, size_t axis) {
  return {element_count(std::span(shape).first(axis)), shape[axis],
          element_count(std::span(shape).subspan(axis + 1))};
}

AxisSplit softmax_split(const Graph& graph, const Node& node) {
  const Shape& shape = graph.input(node, 0).shape;
  const AxisSplit split =
      AxisSplit::around(shape, normalize_axis(node.attributes.get<int64_t>("axis"), shape.size()));
  return node.attributes.flag("flatten") ? AxisSplit{split.outer, split.length * split.inner, 1} : split;
}

FixedSoftmax FixedSoftmax::of(const Graph& graph, const Node& node) {
  return {.split = softmax_split(graph, node),
          .exp = lowered_table<uint32_t>(node, "exp"),
          .numerator = static_cast<uint64_t>(node.attributes.get<int64_t>("numerator")),
          .output = OutputCodes::of(graph, node)};
}

std::vector<Operator> normalization_operators() {
  return {{.name = "BatchNorm", .infer = infer_batch_norm, .prepare = prepare_batch_norm},
          {.name = "Softmax",
           .infer = infer_softmax,
           .prepare = prepare_softmax,
           .layout = LayoutRule::kAlongAxis},
          {.name = "FixedSoftmax", .prepare = prepare_fixed_softmax}};
}

}  // namespace staffa
