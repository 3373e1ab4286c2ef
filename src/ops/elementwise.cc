#include "ops/elementwise.h"

#include <cstring>

#include "ops/binary.h"
#include "ops/families.h"

namespace staffa {
namespace {

Kernel prepare_fixed_add(const Graph& graph, const Node& node) {
  return combine_codes(graph, node, node.parameters.as<FixedAdd>());
}

Kernel prepare_fixed_mul(const Graph& graph, const Node& node) {
  return combine_codes(graph, node, node.parameters.as<FixedMul>());
}

std::vector<TensorInfo> infer_where(const Graph& graph, const Node& node) {
  const Value& yes = graph.input(node, 0);
  const Value& no = graph.input(node, 1);
  require_same_type(yes, no);
  require_type(graph.input(node, 2), Type::kBool);
  return {
      {yes.real_type(), broadcast_shapes(broadcast_shapes(yes.shape, no.shape), graph.input(node, 2).shape)}};
}

template <size_t kSize>
Kernel where_kernel(const StridedWalk<3>& walk) {
  return [=](const Operands& operands) {
    const auto row = walk.row();
    auto* output = operands.out<std::byte>();
    walk.for_each_row([&](const auto& start) {
      const std::array sources = {operands.in<std::byte>(0), operands.in<std::byte>(1)};
      const uint8_t* condition = operands.in<uint8_t>(2) + start[2];
      for (int64_t i = 0; i < row.size; ++i, output += kSize) {
        const size_t chosen = condition[i * row.strides[2]] != 0 ? 0 : 1;
        std::memcpy(output, sources[chosen] + (start[chosen] + i * row.strides[chosen]) * kSize, kSize);
      }
    });
  };
}

Kernel prepare_where(const Graph& graph, const Node& node) {
  static const std::map<int64_t, Kernel (*)(const StridedWalk<3>&)> kBySize = {
      {1, where_kernel<1>}, {2, where_kernel<2>}, {4, where_kernel<4>}, {8, where_kernel<8>}};
  return kBySize.at(size_of(graph.output(node).type))(broadcast_walk<3>(graph, node));
}

std::vector<TensorInfo> infer_clip(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  if (node.limits) require_float(input);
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
    return [count = element_count(graph.output(node).shape), clamp = node.clamp()](const Operands& operands) {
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
          table = node.parameters.as<Lookup>().table](const Operands& operands) {
    const auto* input = operands.in<uint8_t>(0);
    std::transform(input, input + count, operands.out<uint8_t>(), [&](uint8_t code) { return table[code]; });
  };
}

}  // namespace

std::vector<Operator> elementwise_operators() {
  return {{.op = Op::kWhere,
           .infer = infer_where,
           .prepare = prepare_where,
           .data_inputs = 3,
           .layout = LayoutRule::kElementwise},
          {.op = Op::kClip, .infer = infer_clip, .prepare = prepare_clip, .layout = LayoutRule::kElementwise},
          {.op = Op::kFixedAdd, .prepare = prepare_fixed_add, .data_inputs = 2},
          {.op = Op::kFixedMul, .prepare = prepare_fixed_mul, .data_inputs = 2},
          {.op = Op::kLookup, .prepare = prepare_lookup}};
}

}  // namespace staffa
