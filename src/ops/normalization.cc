#include "ops/normalization.h"

#include <cmath>
#include "ops/emitter.h"
#include "ops/families.h"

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

std::vector<TensorInfo> infer_layer_norm(const Graph& graph, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (id != kNoValue) require_float(graph.values[id]);
  }
  layer_norm_split(graph, node);
  return {{Type::kFloat32, graph.input(node, 0).shape}};
}

// The kernel takes a scale and a bias that have the shape of a line. Others broadcast in nodes of their own.
Values expand_layer_norm(Emitter& e) {
  const Shape shape = e.shape(e.input(0));
  const Shape line(shape.begin() + static_cast<int64_t>(axis_of(e.graph(), e.node(), -1)), shape.end());
  const auto fits = [&](size_t index) {
    return !e.has_input(index) ||
           (e.shape(e.input(index)) == line && layer_norm_split(e.graph(), e.node()).inner == 1);
  };
  if (fits(1) && fits(2)) return {};
  const ValueId x = e.emit("LayerNorm", {e.input(0)}, e.attributes());
  return {e.plus(e.has_input(1) ? e.mul(x, e.input(1)) : x, e.optional_input(2))};
}

Kernel prepare_layer_norm(const Graph& graph, const Node& node) {
  return [split = layer_norm_split(graph, node), centers = !node.attributes.flag("uncentered"),
          epsilon =
              double{node.attributes.get<float>("epsilon", kDefaultEpsilon)}](const Operands& operands) {
    const auto* scale = operands.in<float>(1);
    const auto* bias = operands.in<float>(2);
    const auto length = static_cast<double>(split.length);
    for (int64_t line = 0; line < split.lines(); ++line) {
      const float* input = operands.in<float>(0) + split.start(line);
      float* output = operands.out<float>() + split.start(line);
      double mean = 0;
      for (int64_t i = 0; centers && i < split.length; ++i) mean += input[i * split.inner];
      mean /= length;
      double squares = 0;
      for (int64_t i = 0; i < split.length; ++i) {
        squares += (input[i * split.inner] - mean) * (input[i * split.inner] - mean);
      }
      const double factor = 1 / std::sqrt(squares / length + epsilon);
      for (int64_t i = 0; i < split.length; ++i) {
        const double normal = (input[i * split.inner] - mean) * factor;
        output[i * split.inner] =
            static_cast<float>(normal * (scale != nullptr ? scale[i] : 1) + (bias != nullptr ? bias[i] : 0));
      }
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
  for (int64_t line = 0; line < split.lines(); ++line) {
    const int64_t start = split.start(line);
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
            static_cast<int32_t>((softmax.exp[largest - input[i]] * factor + (1U << 30)) >> 31));
      }
    });
  };
}

}  // namespace

AxisSplit layer_norm_split(const Graph& graph, const Node& node) {
  const std::span<const int64_t> shape = graph.input(node, 0).shape;
  const size_t first = axis_of(graph, node, -1);
  const size_t last = normalize_axis(node.attributes.get<int64_t>("last_axis", -1), shape.size());
  require(first <= last, "its axes run from ", first, " to ", last);
  return {element_count(shape.first(first)), element_count(shape.subspan(first, last + 1 - first)),
          element_count(shape.subspan(last + 1))};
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
          {.name = "LayerNorm",
           .infer = infer_layer_norm,
           .prepare = prepare_layer_norm,
           .expand = expand_layer_norm},
          {.name = "Softmax",
           .infer = infer_softmax,
           .prepare = prepare_softmax,
           .layout = LayoutRule::kAlongAxis},
          {.name = "FixedSoftmax", .prepare = prepare_fixed_softmax}};
}

}  // namespace staffa
