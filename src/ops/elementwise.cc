#include "ops/elementwise.h"

#include <functional>

#include "base/strided.h"
#include "ops/clamp.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_binary(const Graph& graph, const Node& node) {
  const Value& a = graph.input(node, 0);
  const Value& b = graph.input(node, 1);
  require_same_type(a, b);
  if (Clamp::is_on(node)) require_float(a);
  return {{a.real_type(), broadcast_shapes(a.shape, b.shape)}};
}

template <typename T, typename Combine>
Kernel broadcasting(const Graph& graph, const Node& node, Combine combine) {
  const Shape& shape = graph.output(node).shape;
  const StridedWalk<2> walk(shape, {broadcast_strides(graph.input(node, 0).shape, shape),
                                    broadcast_strides(graph.input(node, 1).shape, shape)});
  return [=](const Operands& operands) {
    const auto row = walk.row();
    T* output = operands.out<T>();
    walk.for_each_row([&](const auto& start) {
      const T* a = operands.in<T>(0) + start[0];
      const T* b = operands.in<T>(1) + start[1];
      for (int64_t i = 0; i < row.size; ++i) {
        *output++ = combine(a[i * row.strides[0]], b[i * row.strides[1]]);
      }
    });
  };
}

template <typename Arithmetic>
Kernel prepare_binary(const Graph& graph, const Node& node) {
  return visit_arithmetic(graph.output(node).type, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      return broadcasting<T>(graph, node,
                             [clamp = Clamp::of(node)](T a, T b) { return clamp(Arithmetic{}(a, b)); });
    } else {
      // Unsigned arithmetic wraps, where signed overflow would be undefined.
      using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
      return broadcasting<T>(graph, node, [](T a, T b) {
        return static_cast<T>(Arithmetic{}(static_cast<Wide>(a), static_cast<Wide>(b)));
      });
    }
  });
}

Kernel prepare_fixed_add(const Graph& graph, const Node& node) {
  return broadcasting<uint8_t>(graph, node, FixedAdd::of(graph, node));
}

std::vector<TensorInfo> infer_clip(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  if (Clamp::is_on(node)) require_float(input);
  for (const size_t limit : {1, 2}) {
    if (!node.has_input(limit)) continue;
    const Value& value = graph.input(node, limit);
    require_same_type(input, value);
    require(element_count(value.shape) == 1, "a limit is one number, but ", quote(value.name), " has shape ",
            value.shape);
  }
  return {{input.real_type(), input.shape}};
}

Kernel prepare_clip(const Graph& graph, const Node& node) {
  return visit_arithmetic(graph.output(node).type, [&]<typename T>(T) -> Kernel {
    return
        [count = element_count(graph.output(node).shape), clamp = Clamp::of(node)](const Operands& operands) {
          const T* low = operands.in<T>(1);
          const T* high = operands.in<T>(2);
          const T* input = operands.in<T>(0);
          T* output = operands.out<T>();
          for (int64_t i = 0; i < count; ++i) {
            T x = input[i];
            if constexpr (std::is_same_v<T, float>) x = clamp(x);
            if (low != nullptr) x = std::max(x, *low);
            if (high != nullptr) x = std::min(x, *high);
            output[i] = x;
          }
        };
  });
}

Kernel prepare_lookup(const Graph& graph, const Node& node) {
  return [count = element_count(graph.output(node).shape),
          table = lowered_table<uint8_t>(node, "table")](const Operands& operands) {
    const auto* input = operands.in<uint8_t>(0);
    std::transform(input, input + count, operands.out<uint8_t>(), [&](uint8_t code) { return table[code]; });
  };
}

}  // namespace

FixedAdd FixedAdd::of(const Graph& graph, const Node& node) {
  const auto number = [&](std::string_view name) {
    return static_cast<int32_t>(node.attributes.get<int64_t>(name));
  };
  const OutputCodes output = OutputCodes::of(graph, node);
  return {number("a_multiplier"),
          number("b_multiplier"),
          number("offset"),
          number("shift"),
          output.low,
          output.high};
}

std::vector<Operator> elementwise_operators() {
  const auto binary = [](std::string_view name, auto prepare) -> Operator {
    return {.name = name,
            .infer = infer_binary,
            .prepare = prepare,
            .data_inputs = 2,
            .layout = LayoutRule::kElementwise,
            .takes_clamp = true};
  };
  return {binary("Add", prepare_binary<std::plus<>>),
          binary("Mul", prepare_binary<std::multiplies<>>),
          {.name = "Clip", .infer = infer_clip, .prepare = prepare_clip, .layout = LayoutRule::kElementwise},
          {.name = "FixedAdd", .prepare = prepare_fixed_add, .data_inputs = 2},
          {.name = "Lookup", .prepare = prepare_lookup}};
}

}  // namespace staffa
